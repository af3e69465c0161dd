package dashboard

import (
	"cmp"
	"crypto/rand"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// startFields are those of the form that starts a rollout.
var startFields = []string{"service", "with", "backend", "shadow", "steps", "bake", "pause_at", "waves", "guard", "reason"}

// startData is the form that starts a rollout: first to fill in, and then with its plan to confirm.
type startData struct {
	Fields   url.Values
	Details  api.ServiceDetails
	Backends []string // Those that are not live.
	Refusal  string

	Plan    *rollout.Rollout
	Unknown bool // The rollout may have started, and the form may be sent again.
}

// EditLink leads back to the form, with what has been typed.
func (d startData) EditLink() string {
	typed := url.Values{}
	for _, name := range startFields {
		typed.Set(name, d.Fields.Get(name))
	}
	return Root + "rollouts/new?" + typed.Encode()
}

// WaveName returns a wave's name for people.
func (startData) WaveName(wave string) string { return rollout.WaveName(wave) }

// Percent formats a share from 0 to 1.
func (startData) Percent(share float64) string { return formatPercent(100 * share) }

func (d startData) page() page {
	return page{Template: "rollout-start", Title: "Roll out " + d.Fields.Get("service"), Section: "Rollouts", Data: d}
}

// startRolloutPage shows the form or, once that is filled in, the plan of a dry run.
func startRolloutPage(v visit) (page, error) {
	data, err := startForm(v)
	if err != nil || v.FormValue("plan") == "" || data.Details.RolloutProblem != "" {
		return data.page(), err
	}

	planned, err := startRollout(v, true)
	if err != nil {
		data.Refusal = err.Error()
		return data.page(), nil
	}

	data.Plan = &planned
	data.Fields.Set("key", rand.Text())
	if len(planned.Together) == 0 { // Several services may have different live backends.
		data.Fields.Set("if_live", planned.From)
	}
	return data.page(), nil
}

// submitRollout starts the rollout, and leads to its page. If that is refused, it shows the form again.
func submitRollout(v visit) (page, error) {
	started, refusal := startRollout(v, false)
	if refusal == nil {
		return page{Redirect: Root + "rollouts/" + started.ID}, nil
	}
	if mayHaveActed(problemOf(refusal)) {
		return startData{Fields: v.PostForm, Refusal: refusal.Error(), Unknown: true}.page(), nil
	}

	data, err := startForm(v)
	data.Refusal = refusal.Error()
	return data.page(), err
}

func startForm(v visit) (startData, error) {
	service, err := v.client.Service(v.Context(), v.FormValue("service"))
	if err != nil {
		return startData{}, err
	}
	details, err := v.client.ServiceDetails(v.Context(), service.Name)
	if err != nil {
		return startData{}, err
	}

	data := startData{Fields: url.Values{}, Details: details}
	data.Backends = slices.DeleteFunc(spec.Names(service.Backends), func(name string) bool { return name == service.Live })
	for _, name := range startFields {
		data.Fields.Set(name, v.FormValue(name))
	}
	data.Fields.Set("service", service.Name)
	data.Fields.Set("backend", cmp.Or(v.FormValue("backend"), service.Idle))
	if !v.Form.Has("steps") { // The form has not been filled in yet.
		data.Fields.Set("guard", "on")
	}
	if v.Form.Has(lapsedParam) {
		data.Refusal = "your token was no longer valid; check the plan, and send it again"
	}
	return data, nil
}

func startRollout(v visit, dryRun bool) (rollout.Rollout, error) {
	services := slices.Concat([]string{v.FormValue("service")}, splitList(v.FormValue("with")))
	p := api.StartRollout{
		Backend:        v.FormValue("backend"),
		Target:         api.Target{Service: strings.Join(services, ","), IfLive: v.PostFormValue("if_live")},
		Waves:          splitList(v.FormValue("waves")),
		Reason:         v.FormValue("reason"),
		DryRun:         dryRun,
		IdempotencyKey: v.PostFormValue("key"),
	}
	if v.FormValue("guard") != "" {
		p.Guard = &spec.Guard{}
	}
	if err := readPlan(v, &p); err != nil {
		return rollout.Rollout{}, err
	}
	return v.client.StartRollout(v.Context(), p)
}

// readPlan reads the fields that are numbers and durations. An empty one keeps its default.
func readPlan(v visit, p *api.StartRollout) (err error) {
	if p.Steps, err = parsePercentages("Steps", v.FormValue("steps")); err != nil {
		return err
	}
	if p.PauseAt, err = parsePercentages("Pause at", v.FormValue("pause_at")); err != nil {
		return err
	}
	if p.Bake, err = parseDuration("Bake time", v.FormValue("bake")); err != nil {
		return err
	}

	shadow, err := parseDuration("Shadow step", v.FormValue("shadow"))
	if shadow != nil {
		p.Shadow = *shadow
	}
	return err
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func parsePercentages(label, text string) ([]int, error) {
	var numbers []int
	for _, item := range splitList(text) {
		number, err := strconv.Atoi(strings.TrimSuffix(item, "%"))
		if err != nil {
			return nil, api.BadRequest.Errorf("%s: %.100q is not a whole percentage; write them like 10, 50", label, item)
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// parseDuration returns nil for an empty text.
func parseDuration(label, text string) (*spec.Duration, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	var duration spec.Duration
	if err := duration.UnmarshalText([]byte(text)); err != nil {
		return nil, api.BadRequest.Errorf("%s: %v", label, err)
	}
	return &duration, nil
}
