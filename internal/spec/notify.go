package spec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	maxReceivers      = 20
	maxReceiverURL    = 2048
	receiverURLAdvice = "must be one http or https URL, with no spaces"
)

// Receiver is where notifications go.
type Receiver struct {
	Name       string   `json:"name,omitempty" doc:"Its name in logs and metrics. Default: its place in the list, like notify[0]."`
	URL        string   `json:"url,omitempty" doc:"Where to POST each message. Only admins see it."`
	URLFile    string   `json:"url_file,omitempty" doc:"In place of url: a file on the server that holds it."`
	Format     string   `json:"format,omitempty" enum:"json,slack" doc:"Default: json."`
	SecretFile string   `json:"secret_file,omitempty" doc:"A file on the server with a whsec_ secret, to sign as Standard Webhooks does."`
	Services   []string `json:"services,omitempty" doc:"Leave out the messages that are only about other services. Default: all."`
	On         []string `json:"on,omitempty" doc:"Any of succeeded, failed, rolled_back, paused, frozen and certificate. Default: all."`
}

// The formats of a receiver.
const (
	JSONFormat  = "json"
	SlackFormat = "slack"
)

// The events that a receiver can ask for.
const (
	OnSucceeded   = "succeeded"
	OnFailed      = "failed"
	OnRolledBack  = "rolled_back"
	OnPaused      = "paused"
	OnFrozen      = "frozen"
	OnCertificate = "certificate"
)

var (
	receiverFormats = []string{JSONFormat, SlackFormat}
	receiverEvents  = []string{OnSucceeded, OnFailed, OnRolledBack, OnPaused, OnFrozen, OnCertificate}
)

// Receivers returns the receivers with their names filled in. A nil config has none.
func (c *Config) Receivers() []Receiver {
	if c == nil {
		return nil
	}
	receivers := slices.Clone(c.Notify)
	for i := range receivers {
		receivers[i].Name = cmp.Or(receivers[i].Name, item("notify", i))
	}
	return receivers
}

// ReceiverQueues returns the key of each receiver's queue, in the config's order. A key goes by the receiver's name,
// or else by its url_file or url, so a receiver keeps its queue when the list changes around it.
func (c *Config) ReceiverQueues() []string {
	if c == nil {
		return nil
	}
	var queues []string
	seen := map[string]int{}
	for _, r := range c.Notify {
		identity := cmp.Or(r.Name, r.URLFile, r.URL)
		queues = append(queues, shortDigest(identity)+"-"+strconv.Itoa(seen[identity]))
		seen[identity]++
	}
	return queues
}

func shortDigest(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", digest[:8])
}

// Wants reports whether the receiver asks for one of the events, about one of the services.
// A message that names no service concerns them all.
func (r Receiver) Wants(events, services []string) bool {
	overlap := func(asked, given []string) bool {
		return len(asked) == 0 || slices.ContainsFunc(given, func(name string) bool { return slices.Contains(asked, name) })
	}
	return overlap(r.On, events) && (len(services) == 0 || overlap(r.Services, services))
}

func (r *Receiver) normalize(services []string) {
	r.Format = Spell(cmp.Or(r.Format, JSONFormat), receiverFormats)
	replaceEach(r.On, func(event string) string { return Spell(strings.ReplaceAll(event, "-", "_"), receiverEvents) })
	replaceEach(r.Services, func(service string) string { return Spell(service, services) })
}

// receivers checks the key notify. No fault quotes a URL or a secret.
func (v *validator) receivers(c *Config) {
	if len(c.Notify) > maxReceivers {
		v.Addf("notify", "the limit is %d receivers", maxReceivers)
		return
	}
	for i, r := range c.Notify {
		field := item("notify", i)
		if r.Name != "" {
			v.uniqueName(field+".name", "receiver", r.Name)
		}
		v.receiverAddress(field, r)
		v.oneOf(field+".format", r.Format, receiverFormats)
		if strings.HasPrefix(r.SecretFile, signingSecretPrefix) {
			v.Addf(field+".secret_file", "must name a file that holds the secret, and not the secret itself")
		}
		v.receiverFilter(field+".on", r.On, receiverEvents)
		v.receiverFilter(field+".services", r.Services, Names(c.Services))
	}
}

func (v *validator) receiverAddress(field string, r Receiver) {
	switch {
	case (r.URL == "") == (r.URLFile == ""):
		v.Addf(field, "takes either url or url_file")
	case strings.Contains(r.URLFile, "://"):
		v.Addf(field+".url_file", "must name a file that holds the URL; for the URL itself, use url")
	case strings.HasPrefix(r.URL, hiddenURLPrefix):
		v.Addf(field+".url", "is hidden, since the history keeps no receiver's URL; write the real one")
	case r.URL != "" && !isReceiverURL(r.URL):
		v.Addf(field+".url", receiverURLAdvice)
	}
}

func (v *validator) receiverFilter(field string, values, valid []string) {
	if values != nil && len(values) == 0 {
		v.Addf(field, "is empty, so nothing would be sent; leave the key out to get all")
	}
	for i, value := range values {
		v.oneOf(item(field, i), value, valid)
	}
}

// isReceiverURL allows a user and a password, which are sent as basic authentication.
func isReceiverURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxReceiverURL || strings.ContainsFunc(text, func(char rune) bool { return char <= ' ' }) {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPortOf(u)), 10, 16)
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Hostname() != "" && err == nil && port != 0
}
