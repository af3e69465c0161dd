package spec

// LatestEdition is the edition that new configs should use.
const LatestEdition = 2

// editionDefault is the default that an edition gives to one key.
// Exactly one of its functions is set. The function fills in the key, unless the file has set it.
type editionDefault struct {
	since    int // The first edition that has this default.
	config   func(c *Config)
	listener func(c *Config, l *Listener)
	service  func(c *Config, s *Service)
}

// editionDefaults is all that an edition changes in a config, with one row for each key.
// A key's type must tell "not set" from false or zero, so that a file can switch each default off.
var editionDefaults = []editionDefault{
	// guard.max_4xx_increase
	{since: 2, service: func(_ *Config, s *Service) {
		if s.Guard != nil && s.Guard.Max4xxIncrease == 0 {
			s.Guard.Max4xxIncrease = 0.05
		}
	}},
	// proxies.adopt
	{since: 2, config: func(c *Config) { setDefault(&c.Proxies.Adopt, false) }},
	// proxies.forget_stopped
	{since: 2, config: func(c *Config) { setDefault(&c.Proxies.ForgetStopped, true) }},
	// listeners[].edge
	{since: 2, listener: func(_ *Config, l *Listener) { setDefault(&l.Edge, true) }},
	// retry_safe_methods
	{since: 2, service: func(_ *Config, s *Service) {
		if s.retriesAny() {
			setDefault(&s.RetrySafeMethods, true)
		}
	}},
	// verify.before
	{since: 2, service: func(c *Config, s *Service) {
		if s.Verify != nil && c.Proxies.TakesProbes() {
			setDefault(&s.Verify.Before, true)
		}
	}},
	// health.host
	{since: 2, service: func(_ *Config, s *Service) {
		if s.Health != nil && s.Health.Host == "" {
			s.Health.Host = s.usersHost()
		}
	}},
	// health.headers
	{since: 2, service: func(c *Config, s *Service) {
		if s.Health != nil {
			s.Health.addHeaders(c.forwardedHeaders(*s))
		}
	}},
}

// fillEditionDefaults writes the edition's defaults as explicit keys, so that no later code needs to know the edition.
// The defaults that every edition shares are already filled in.
func (c *Config) fillEditionDefaults() {
	for _, row := range editionDefaults {
		if c.Edition >= row.since {
			row.fill(c)
		}
	}
}

func (row editionDefault) fill(c *Config) {
	switch {
	case row.config != nil:
		row.config(c)
	case row.listener != nil:
		for i := range c.Listeners {
			row.listener(c, &c.Listeners[i])
		}
	default:
		for name, service := range c.Services {
			row.service(c, &service)
			c.Services[name] = service
		}
	}
}

// setDefault gives a value to a key that has none.
func setDefault[T any](key **T, value T) {
	if *key == nil {
		*key = &value
	}
}

// editionProblems checks the edition of a file that has the key.
func (c *Config) editionProblems() Problems {
	var problems Problems
	if c.Edition != LatestEdition {
		problems.Addf("edition", "%d is unknown; write %d, or leave the key out to keep the original defaults", c.Edition, LatestEdition)
	}
	return problems
}

// refuses reports whether a problem keeps the config from being used. Otherwise the problem is a warning.
func (c *Config) refuses(p Problem) bool {
	return p.severity == fault || (p.severity == unsound && c.Edition >= 2)
}

// untriedServices warns of each service to which the edition's trial cannot apply.
func (c *Config) untriedServices() Problems {
	if c.Edition < 2 {
		return nil
	}
	const effect = "so a backend cannot be tried before users reach it"

	var warnings Problems
	for _, name := range Names(c.Services) {
		switch verify := c.Services[name].Verify; {
		case !c.Services[name].CanSwitch():
		case verify == nil:
			warnings.Warnf("services."+name, "has no verify, %s; add one, like verify: {path: /up}", effect)
		case verify.Before == nil:
			warnings.Warnf("services."+name+".verify", "proxies.traffic is not set, %s; set it, or set before: false", effect)
		}
	}
	return warnings
}

// EditionAdvice says what a newer edition would bring. It is "" for a config of the latest edition.
func (c *Config) EditionAdvice() string {
	if c.Edition >= LatestEdition {
		return ""
	}
	return `with "edition: 2" the config would get safer defaults, such as a trial of each backend before users reach it`
}
