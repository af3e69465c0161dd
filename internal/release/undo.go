package release

import (
	"fmt"
	"strings"
)

// Undo is a later rollback that took a release back.
type Undo struct {
	Version  string   `json:"version"`
	Status   Status   `json:"status" enum:"pending,converged,verified,rejected,failed,timed_out,superseded" doc:"The rollback's own."`
	Actor    string   `json:"actor"`
	Reason   string   `json:"reason"`
	Services []string `json:"services,omitempty" doc:"Present if it took back only these of the release's services."`
}

// String says in a sentence, with no full stop, who undid the release and why.
func (u Undo) String() string {
	text := fmt.Sprintf("%s undid it with %s", u.Actor, u.Version)
	if len(u.Services) > 0 {
		text += ", for " + strings.Join(u.Services, ", ") + " only"
	}
	if !u.Status.Succeeded() {
		text += fmt.Sprintf(", which is not proven (%s)", strings.ReplaceAll(string(u.Status), "_", " "))
	}
	if u.Reason != "" {
		text += ": " + strings.TrimSuffix(u.Reason, ".")
	}
	return text
}

// UndoneByOthers returns the rollbacks of the release, without the one that its [Recovery] describes.
func (r Release) UndoneByOthers() []Undo {
	var undos []Undo
	for _, undo := range r.UndoneBy {
		if r.Recovery == nil || r.Recovery.Version != undo.Version {
			undos = append(undos, undo)
		}
	}
	return undos
}

// IsUndone reports whether rollbacks have taken the release back in all its services.
func (r Release) IsUndone() bool {
	left := len(r.Services)
	for _, move := range r.Moves {
		if move.From != "" {
			left++
		}
	}
	for _, undo := range r.UndoneBy {
		left -= len(undo.Services)
		if len(undo.Services) == 0 || left <= 0 {
			return true
		}
	}
	return false
}
