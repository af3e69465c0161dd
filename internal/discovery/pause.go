package discovery

import "time"

// pause is a time in which the server could not hear its sources. It counts towards no TTL and no grace period.
type pause struct {
	length time.Duration
	end    time.Time
}

// pauseBetween returns the pause between two sweeps. A sweep that is very late shows that the process or its machine was stopped.
func pauseBetween(lastSweep, now time.Time) pause {
	gap := now.Sub(lastSweep)
	if gap <= 2*sweepInterval {
		return pause{end: now}
	}
	return pause{length: gap - sweepInterval, end: now}
}

// skip returns the start of a period, moved so that the period leaves out the pause. A zero time stays zero.
func (p pause) skip(start time.Time) time.Time {
	if start.IsZero() || start.After(p.end) {
		return start
	}
	return start.Add(min(p.length, p.end.Sub(start)))
}

// skipPause moves every deadline of the registry by the length of a pause.
func (r *registry) skipPause(p pause) {
	if p.length == 0 {
		return
	}

	r.coldStartAt = p.skip(r.coldStartAt)
	for run, until := range r.ended {
		r.ended[run] = until.Add(p.length)
	}
	for _, set := range r.names {
		set.lastHeartbeat = p.skip(set.lastHeartbeat)
		set.silentSince = p.skip(set.silentSince)
		if !set.fillingUntil.IsZero() {
			set.fillingUntil = set.fillingUntil.Add(p.length)
		}
		for _, reg := range set.byID {
			heardAt := reg.expires.Add(-reg.ttl())
			reg.expires = p.skip(heardAt).Add(reg.ttl())
		}
	}
}
