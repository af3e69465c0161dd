package dashboard

import (
	"cmp"
	"crypto/rand"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/release"
)

// confirmation is a change, shown before it is made. Its fields pin what was shown: the change is
// refused if the traffic has moved since, and a form that is sent twice makes one release.
type confirmation struct {
	Action api.Verb
	Button string
	Fields map[string]string
	Back   string

	Changes  []string
	Ends     []string
	Warnings []string
	Trials   []release.Trial
	Mends    []api.Trouble

	// The viewer's own text. It is kept when the form is shown again.
	AsksReason, AsksMessage bool
	Reason, Message         string

	Refusal     string
	FailedTrial *release.Trial // The cause of the refusal, if it is a trial.
	Forceable   bool           // Force overrides the refusal.
	Unknown     bool           // The change may have been made, and the form may be sent again.
	Lapsed      bool           // The form was sent with a token that was no longer valid.
}

// form is one kind of confirmation.
type form struct {
	// preview works out what the action would do now.
	preview func(*confirmation, visit) error
	// perform makes the change, and returns the path of the page that shows the result.
	perform func(visit) (string, error)
}

func formOf(v visit) (form, error) {
	switch v.verb() {
	case api.VerbSwitch:
		return form{previewSwitch, performRelease}, nil
	case api.VerbRollback:
		return form{previewRollback, performRelease}, nil
	case api.VerbMaintenanceOn, api.VerbMaintenanceOff:
		return form{previewMaintenance, performRelease}, nil
	case api.VerbPause, api.VerbResume, api.VerbPromote, api.VerbAbort:
		return form{previewSteering, performSteering}, nil
	case api.VerbUnfreeze, api.VerbACMERetry, api.VerbNotifyTest:
		return form{previewRemedy, performRemedy}, nil
	}
	return form{}, api.NotFound.Errorf("there is no such action")
}

func (v visit) verb() api.Verb { return api.Verb(v.PathValue("action")) }

var forceableCodes = []api.Code{api.NotReady, api.LowCapacity, api.RolloutUnderway, api.BuildChanged}

func (c *confirmation) refuse(err error) {
	problem := problemOf(err)
	c.Refusal = problem.Detail
	c.FailedTrial = problem.Trial
	nothingAnswers := problem.Trial != nil && problem.Trial.Passed == 0
	c.Forceable = slices.Contains(forceableCodes, problem.Code) && !nothingAnswers
}

func (c *confirmation) page() page {
	c.Fields["title"] = c.Button // If the outcome is unknown, the next page must name the change without asking the server.
	return page{Template: "confirm", Title: c.Button + "?", Data: c}
}

func confirmPage(v visit) (page, error) {
	c, err := preview(v)
	if err != nil {
		return page{}, err
	}
	return c.page(), nil
}

func preview(v visit) (*confirmation, error) {
	f, err := formOf(v)
	if err != nil {
		return nil, err
	}
	c := &confirmation{
		Action:  v.verb(),
		Fields:  map[string]string{"key": rand.Text()},
		Back:    Root,
		Reason:  v.FormValue("reason"),
		Message: v.FormValue("message"),
		Lapsed:  v.URL.Query().Has(lapsedParam),
	}
	return c, f.preview(c, v)
}

// submitConfirmation makes the change, and leads to its page. If the change is refused, it shows the form again.
func submitConfirmation(v visit) (page, error) {
	f, err := formOf(v)
	if err != nil {
		return page{}, err
	}
	next, refusal := f.perform(v)
	if refusal == nil {
		return page{Redirect: next}, nil
	}

	problem := problemOf(refusal)
	if problem.Code == api.Unauthorized {
		return page{}, refusal
	}
	if mayHaveActed(problem) {
		return resendPage(v, problem), nil
	}

	c, err := preview(v)
	if err != nil {
		c = &confirmation{Button: labels[v.verb()], Fields: map[string]string{}, Back: Root} // The refusal matters more than why there is no new form.
	}
	c.refuse(refusal)
	if !c.Forceable {
		c.Changes = nil
		c.Ends = nil
		c.Warnings = nil
	}
	c.Trials = nil
	return c.page(), nil
}

// mayHaveActed reports whether a change may have been made in spite of an error. A reply that broke off counts as an internal error.
func mayHaveActed(problem *api.Problem) bool {
	return problem.Code == api.OutcomeUnknown || problem.Code == api.Internal
}

// resendPage offers the same form again, with the same idempotency key.
func resendPage(v visit, problem *api.Problem) page {
	c := confirmation{
		Action:  v.verb(),
		Button:  cmp.Or(v.PostFormValue("title"), labels[v.verb()]),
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
