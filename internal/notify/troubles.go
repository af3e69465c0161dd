package notify

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/loop"
	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

const (
	troubleInterval = time.Second
	// troubleEndsAfter is how long a trouble must be gone before its return is news.
	// It covers a source that flaps, and the moments after a start in which a cause is not known yet.
	troubleEndsAfter = 10 * time.Minute
	// stallGrace is how long a rollout may wait for figures or for its next step, before that is news.
	stallGrace = 10 * time.Minute
)

// trouble is a state that lasts, as against an event. Receivers hear of it once, and again only if it gets worse.
type trouble struct {
	key      string
	severity int           // From 1 up.
	grace    time.Duration // How long it must last before it is news.
}

// troubleWatch finds the troubles. Only one goroutine uses it.
type troubleWatch struct {
	Options
	told      map[string]int // As stored: the severity of each trouble that receivers have heard of.
	since     map[string]time.Time
	goneSince map[string]time.Time
}

func (w *troubleWatch) run(ctx context.Context) {
	logError := loop.ErrorLogger(w.Log, "cannot store a notification")
	loop.Every(ctx, troubleInterval, func() { logError(w.look()) })
}

// look stores a message for each new trouble, together with the fact that it was told.
func (w *troubleWatch) look() error {
	current := w.Head()
	round := troubleRound{watch: w, config: current.Config, told: maps.Clone(w.told), since: map[string]time.Time{}}
	if len(current.Config.ReceiverQueues()) > 0 {
		round.certificates(current)
		round.stalledRollouts(current)
	}
	w.since = round.since
	w.forgetEnded(round.told)

	if maps.Equal(round.told, w.told) {
		return nil
	}
	if err := w.History.SaveTroubles(round.told, round.messages); err != nil {
		return err
	}
	w.told = round.told
	return nil
}

// forgetEnded takes the troubles that have been gone for long out of told.
func (w *troubleWatch) forgetEnded(told map[string]int) {
	goneSince := map[string]time.Time{}
	for key := range told {
		if _, present := w.since[key]; present {
			continue
		}
		since, wasGone := w.goneSince[key]
		if !wasGone {
			since = time.Now()
		}
		goneSince[key] = since
		if time.Since(since) >= troubleEndsAfter {
			delete(told, key)
		}
	}
	w.goneSince = goneSince
}

// troubleRound is what one look has found.
type troubleRound struct {
	watch    *troubleWatch
	config   *spec.Config
	since    map[string]time.Time
	told     map[string]int
	messages []history.Message
}

// isNews records that a trouble is present, and reports whether receivers should hear of it now.
func (r *troubleRound) isNews(t trouble) bool {
	since, known := r.watch.since[t.key]
	if !known {
		since = time.Now()
	}
	r.since[t.key] = since
	return time.Since(since) >= t.grace && t.severity > r.told[t.key]
}

// tell adds a message on some troubles. If no receiver asks for it, they stay news for one that is added later.
func (r *troubleRound) tell(m *message, troubles ...trouble) {
	addressed := address(r.config, m)
	if len(addressed) == 0 {
		return
	}
	r.messages = append(r.messages, addressed...)
	for _, t := range troubles {
		r.told[t.key] = t.severity
	}
}

// stalledRollouts tells of each rollout that may wait for ever unless someone acts, once for each step.
func (r *troubleRound) stalledRollouts(current *head.Head) {
	var open []rollout.Rollout
	for _, service := range spec.Names(current.Rollouts) {
		open = append(open, *current.Rollouts[service])
	}

	isStalled := func(r rollout.Rollout) bool { return r.Phase == rollout.Inconclusive || r.Phase == rollout.Blocked }
	for _, set := range setsOf(open) {
		stalled := trouble{key: "rollout " + setID(set[0]) + " " + set[0].Release(), severity: 1, grace: stallGrace}
		if slices.ContainsFunc(set, isStalled) && r.isNews(stalled) {
			r.tell(set.message(spec.OnPaused, "rollout.stalled", "is stalled at "+set[0].Position()), stalled)
		}
	}
}
