package dashboard

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/rollout"
)

// confirmation is a change, shown before it is made. Its fields pin what was shown: the change is
// refused if the traffic has moved since, and a form that is sent twice makes one release.
type confirmation struct {
	Action    string
	Button    string
	Fields    map[string]string
	Changes   []string
	Warnings  []string
	Trials    []release.Trial
	Refusal   string
	Forceable bool // Force overrides the refusal.
	Unknown   bool // The change may have been made, and the form may be sent again.
	Back      string
}

var forceableCodes = []api.Code{api.NotReady, api.LowCapacity, api.RolloutUnderway, api.BuildChanged}

func (c *confirmation) refuse(err error) {
	c.Refusal = err.Error()
	problem := problemOf(err)
	nothingAnswers := problem.Trial != nil && problem.Trial.Passed == 0
	c.Forceable = slices.Contains(forceableCodes, problem.Code) && !nothingAnswers
}

func (c *confirmation) page() page {
	return page{Template: "confirm", Title: c.Button + "?", Data: c}
}

func confirmPage(v visit) (page, error) {
	c, err := preview(v)
	if err != nil {
		return page{}, err
	}
	return c.page(), nil
}

// submitConfirmation makes the change, and leads to its page. If the change is refused, it shows the form again.
func submitConfirmation(v visit) (page, error) {
	next, refusal := perform(v)
	if refusal == nil {
		return page{Redirect: next}, nil
	}
	if problem := problemOf(refusal); problem.Code == api.OutcomeUnknown {
		return resendPage(v, problem), nil
	}

	c, err := preview(v)
	if err != nil {
		return page{}, err
	}
	c.refuse(refusal)
	if !c.Forceable {
		c.Changes = nil
		c.Warnings = nil
	}
	c.Trials = nil
	return c.page(), nil
}

// resendPage offers the same form again, with the same idempotency key.
func resendPage(v visit, problem *api.Problem) page {
	c := confirmation{
		Action:  v.PathValue("action"),
		Button:  "Send it again",
		Fields:  map[string]string{},
		Refusal: problem.Detail,
		Unknown: true,
		Back:    Root + "releases",
	}
	for name := range v.PostForm {
		c.Fields[name] = v.PostForm.Get(name)
	}
	return c.page()
}

// preview works out what the action in the request would do now.
func preview(v visit) (*confirmation, error) {
	c := &confirmation{Action: v.PathValue("action"), Fields: map[string]string{"key": rand.Text()}, Back: Root}
	switch c.Action {
	case "switch":
		return c, c.previewSwitch(v)
	case "rollback":
		c.Fields["of"] = v.FormValue("of")
		c.Button = "Roll back " + v.FormValue("of")
		c.dryRun(v)
		return c, nil
	case "pause", "resume", "promote", "abort":
		return c, c.previewSteering(v)
	}
	return nil, api.NotFound.Errorf("there is no such action")
}

func (c *confirmation) previewSwitch(v visit) error {
	service, err := v.client.Service(v.Context(), v.FormValue("service"))
	if err != nil {
		return err
	}

	c.Fields["service"] = service.Name
	c.Fields["backend"] = v.FormValue("backend")
	c.Fields["if_live"] = service.Live
	c.Button = fmt.Sprintf("Switch %s to %s", service.Name, v.FormValue("backend"))
	c.dryRun(v)
	return nil
}

// dryRun asks the server what a switch or a rollback would change.
func (c *confirmation) dryRun(v visit) {
	result, err := publish(v, api.Options{DryRun: true})
	if err != nil {
		c.refuse(err)
	} else if !result.Changed {
		result.Changes = []string{"nothing: that is already so"}
	}

	if c.Forceable {
		// Force may override more than the refusal names. The warnings of a forced dry run name the rest.
		result, _ = publish(v, api.Options{DryRun: true, Force: true})
		result.Warnings = slices.DeleteFunc(result.Warnings, func(warning string) bool { return strings.HasPrefix(c.Refusal, warning) })
	}

	c.Changes = result.Changes
	c.Warnings = result.Warnings
	c.Trials = result.Trials
}

func (c *confirmation) previewSteering(v visit) error {
	r, err := v.client.Rollout(v.Context(), v.FormValue("rollout"), api.GetRollout{})
	if err != nil {
		return err
	}

	verb := client.Verb(c.Action)
	label, effect := describeSteering(verb, r)
	c.Button = fmt.Sprintf("%s the %s of %s", label, r.Kind, r.Service)
	c.Fields["rollout"] = r.ID
	c.Back = Root + "rollouts/" + r.ID
	if verb == client.Promote && r.Kind != rollout.Watch && r.Force {
		c.Warnings = []string{"it was started with force, so the readiness and capacity of " + r.Backend + " are not checked"}
	}

	if !r.Phase.Underway() {
		c.Refusal = fmt.Sprintf("it is %s already", r.Phase)
		return nil
	}
	c.Changes = []string{fmt.Sprintf("service %s, with %d%% on %s (%s): %s", r.Service, r.Weight, r.Backend, r.Position(), effect)}
	return nil
}

func describeSteering(verb client.Verb, r rollout.Rollout) (label, effect string) {
	switch {
	case verb == client.Pause:
		return "Pause", "stay there until it is resumed; a guard stays on"
	case verb == client.Resume:
		return "Resume", "go on from there"
	case verb == client.Promote && r.Kind == rollout.Watch:
		return "Promote", "end the guard's watch, so that nothing rolls this switch back by itself"
	case verb == client.Promote:
		return "Promote", fmt.Sprintf("skip the remaining steps and waves, and send all the traffic to %s", r.Backend)
	default:
		return "Abort", fmt.Sprintf("send all the traffic back to %s, in every group", r.From)
	}
}

// perform makes the change that a form asks for, and returns the path of the page that shows the result.
func perform(v visit) (string, error) {
	action := v.PathValue("action")
	force := v.PostFormValue("force") != ""
	switch action {
	case "switch", "rollback":
		r, err := publish(v, api.Options{Force: force})
		return Root + "releases/" + r.Version, err
	case "pause", "resume", "promote", "abort":
		p := api.SteerRollout{Reason: v.PostFormValue("reason"), Force: force}
		r, err := v.client.SteerRollout(v.Context(), v.FormValue("rollout"), client.Verb(action), p)
		return Root + "rollouts/" + r.ID, err
	}
	return "", api.NotFound.Errorf("there is no such action")
}

// publish sends the switch or the rollback that the request describes.
func publish(v visit, options api.Options) (release.Release, error) {
	options.Reason = v.PostFormValue("reason")
	options.IdempotencyKey = v.PostFormValue("key")

	if v.PathValue("action") == "rollback" {
		// An empty "of" would undo the last traffic change, which the viewer has not chosen.
		return v.client.Rollback(v.Context(), api.Rollback{Of: cmp.Or(v.FormValue("of"), "none"), Options: options})
	}
	target := api.Target{Service: v.FormValue("service"), IfLive: v.PostFormValue("if_live")}
	return v.client.Switch(v.Context(), api.Switch{Backend: v.FormValue("backend"), Target: target, Options: options})
}
