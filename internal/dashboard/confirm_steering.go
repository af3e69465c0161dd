package dashboard

import (
	"fmt"
	"slices"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

func previewSteering(c *confirmation, v visit) error {
	if v.FormValue("rollout") == "" {
		return api.BadRequest.Errorf("this link names no rollout; choose the action on the rollout's page")
	}
	progress, err := v.client.RolloutProgress(v.Context(), v.FormValue("rollout"))
	if err != nil {
		return err
	}

	r := progress.Rollout
	services := spec.List(r.Services())
	c.Button = fmt.Sprintf("%s the %s of %s", labels[c.Action], r.Kind, services)
	c.Fields["rollout"] = r.ID
	c.Back = Root + "rollouts/" + r.ID
	c.AsksReason = true
	if !r.Phase.Underway() {
		c.Refusal = fmt.Sprintf("it is %s already", r.Phase)
		return nil
	}

	i := slices.IndexFunc(progress.Actions, func(action api.RolloutAction) bool { return action.Verb == string(c.Action) })
	if i < 0 {
		c.Refusal = fmt.Sprintf("it is %s, so there is nothing to %s", r.Phase, c.Action)
		return nil
	}
	c.Refusal = progress.Actions[i].Refusal
	c.Forceable = progress.Actions[i].Forceable
	if c.Refusal != "" && !c.Forceable {
		return nil
	}

	if c.Action == api.VerbPromote && r.Kind != rollout.Watch && r.Force {
		c.Warnings = []string{"it was started with force, so the readiness and capacity of " + r.Backend + " are not checked"}
	}
	c.Changes = []string{fmt.Sprintf("%s, with %d%% on %s (%s): %s", services, r.Weight, r.Backend, r.Position(), effectOf(c.Action, r))}
	if others := progress.Actions[i].AlsoMoves; len(others) > 0 {
		c.Changes = append(c.Changes, spec.List(others)+", which the same switch moved: send all the traffic back too")
	}
	return nil
}

func effectOf(verb api.Verb, r rollout.Rollout) string {
	switch {
	case verb == api.VerbPause:
		return "stay there until it is resumed; a guard stays on"
	case verb == api.VerbResume:
		return "go on from there"
	case verb == api.VerbPromote && r.Kind == rollout.Watch:
		return "end the guard's watch, so that nothing rolls this switch back by itself"
	case verb == api.VerbPromote:
		return "skip the remaining steps and waves, and send all the traffic to " + r.Backend
	}
	return fmt.Sprintf("end the %s, and send all the traffic back to %s, in every group", r.Kind, r.From)
}

func performSteering(v visit) (string, error) {
	p := api.SteerRollout{Reason: v.PostFormValue("reason"), Force: v.PostFormValue("force") != ""}
	r, err := v.client.SteerRollout(v.Context(), v.FormValue("rollout"), client.Verb(v.verb()), p)
	return Root + "rollouts/" + r.ID, err
}
