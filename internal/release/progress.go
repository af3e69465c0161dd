package release

import (
	"slices"
	"time"
)

const (
	maxCurvePoints = 100
	maxWorst       = 50
)

// Progress is a release's evidence in brief. Its size does not grow with the fleet's.
type Progress struct {
	Curves map[Stage][]Reached `json:"curves" doc:"For acked, active and verified: up to 100 points, in order of time."`
	Worst  []Row               `json:"worst" doc:"The 50 proxies that are furthest behind, worst first."`
	Rows   int                 `json:"rows" doc:"How many there are in all."`
}

// Reached says how many targets had passed a stage by some time.
type Reached struct {
	At      time.Time `json:"at"`
	Proxies int       `json:"proxies"`
}

// Progress summarises the rows.
func (rows Rows) Progress() Progress {
	times := map[Stage][]time.Time{}
	add := func(stage Stage, at *time.Time) {
		if at != nil {
			times[stage] = append(times[stage], *at)
		}
	}
	for i := range rows {
		if row := &rows[i]; row.Target {
			add(Acked, row.ackedAt())
			add(Active, row.ActiveAt)
			add(Verified, row.VerifiedAt)
		}
	}

	progress := Progress{Curves: map[Stage][]Reached{}, Worst: rows.worst(), Rows: len(rows)}
	for stage, all := range times {
		progress.Curves[stage] = curve(all)
	}
	return progress
}

// curve sorts the times at which proxies passed a stage, and picks up to maxCurvePoints of them at even steps.
func curve(times []time.Time) []Reached {
	slices.SortFunc(times, time.Time.Compare)
	points := make([]Reached, min(len(times), maxCurvePoints))
	for i := range points {
		count := len(times) * (i + 1) / len(points)
		points[i] = Reached{At: times[count-1], Proxies: count}
	}
	return points
}

// worst returns up to maxWorst rows, the furthest behind first.
func (rows Rows) worst() []Row {
	worst := []Row{}
	for _, status := range RowStatuses {
		for i := 0; i < len(rows) && len(worst) < maxWorst; i++ {
			if rows[i].Status == status {
				worst = append(worst, rows[i].Shown())
			}
		}
	}
	return worst
}

// ackedAt is when the proxy had ACKed all that the release needs, or nil.
func (r *Row) ackedAt() *time.Time {
	if !r.acked() {
		return nil
	}
	var last *time.Time
	for i, e := range r.exchanges.byType {
		if e == nil || r.exchanges.inherited[i] || e.public.AckedAt == nil {
			continue
		}
		if last == nil || !e.public.AckedAt.Before(*last) {
			last = e.public.AckedAt
		}
	}
	return last
}
