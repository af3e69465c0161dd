package api

// Action is a change that the caller's token, the service's approvers and the freeze allow now.
// The call can still be refused for the state of a backend, such as a failed trial.
type Action struct {
	Verb    Verb   `json:"verb" enum:"switch,rollback,pause,resume,promote,abort,maintenance_on,maintenance_off,unfreeze,acme_retry,notify_test"`
	Service string `json:"service,omitempty"`
	Backend string `json:"backend,omitempty" doc:"For a switch."`
	Of      string `json:"of,omitempty" doc:"For a rollback: the release to undo. Without it, the rollback is of the service alone."`
	Rollout string `json:"rollout,omitempty" doc:"The id of the rollout to pause, resume, promote or abort."`
}

// Verb names the call that carries out an [Action].
type Verb string

// The verbs.
const (
	VerbSwitch         Verb = "switch"
	VerbRollback       Verb = "rollback"
	VerbPause          Verb = "pause"
	VerbResume         Verb = "resume"
	VerbPromote        Verb = "promote"
	VerbAbort          Verb = "abort"
	VerbMaintenanceOn  Verb = "maintenance_on"
	VerbMaintenanceOff Verb = "maintenance_off"
	VerbUnfreeze       Verb = "unfreeze"
	VerbACMERetry      Verb = "acme_retry"
	VerbNotifyTest     Verb = "notify_test"
)

// Actions is what the caller may do with a release.
type Actions struct {
	Actions []Action `json:"actions"`
}
