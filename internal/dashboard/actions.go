package dashboard

import (
	"net/url"

	"example.com/controlplane/internal/api"
)

// button leads to the confirmation of an action.
type button struct {
	Label   string
	Link    string
	Service string // For a screen reader, which does not see the button's row.
}

var labels = map[api.Verb]string{
	api.VerbSwitch:         "Switch to",
	api.VerbRollback:       "Roll back",
	api.VerbPause:          "Pause",
	api.VerbResume:         "Resume",
	api.VerbPromote:        "Promote",
	api.VerbAbort:          "Abort",
	api.VerbMaintenanceOn:  "Start maintenance",
	api.VerbMaintenanceOff: "End maintenance",
	api.VerbUnfreeze:       "Unfreeze",
	api.VerbACMERetry:      "Order again",
	api.VerbNotifyTest:     "Send a test message",
}

func buttonOf(action api.Action) button {
	b := button{Label: labels[action.Verb], Link: Root + "confirm/" + string(action.Verb), Service: action.Service}

	query := url.Values{}
	switch {
	case action.Rollout != "":
		query.Set("rollout", action.Rollout)
	case action.Of != "":
		query.Set("of", action.Of)
	case action.Service != "":
		query.Set("service", action.Service)
	}
	if action.Backend != "" {
		query.Set("backend", action.Backend)
		b.Label += " " + action.Backend
	}

	if len(query) > 0 {
		b.Link += "?" + query.Encode()
	}
	return b
}
