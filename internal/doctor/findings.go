package doctor

import (
	"fmt"
	"slices"
	"sync"

	"example.com/controlplane/internal/api"
)

// maxFindings is the most that are shown of one level in one area.
const maxFindings = 10

// findings collects those of one area. Its methods are safe for concurrent use.
type findings struct {
	whenFine string // What to say if there are none.
	advice   string // What to say in any case. It is neither a fault nor a warning.

	mu  sync.Mutex
	all []api.Finding
}

func (f *findings) fault(remedy, format string, args ...any) {
	f.add(api.Finding{Level: api.Fault, Text: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (f *findings) warn(remedy, format string, args ...any) {
	f.add(api.Finding{Level: api.Warning, Text: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (f *findings) add(finding api.Finding) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.all = append(f.all, finding)
}

// report returns the faults, and then the warnings.
func (f *findings) report(area string) []api.Finding {
	report := slices.Concat(f.firstOf(api.Fault), f.firstOf(api.Warning))
	if len(report) == 0 {
		report = []api.Finding{{Level: api.Fine, Text: f.whenFine}}
	}
	if f.advice != "" {
		report = append(report, api.Finding{Level: api.Fine, Text: f.advice})
	}
	for i := range report {
		report[i].Area = area
	}
	return report
}

func (f *findings) firstOf(level api.Severity) []api.Finding {
	some := slices.DeleteFunc(slices.Clone(f.all), func(finding api.Finding) bool { return finding.Level != level })
	if len(some) <= maxFindings {
		return some
	}
	rest := api.Finding{Level: level, Text: fmt.Sprintf("and %d more", len(some)-maxFindings), Remedy: "Fix those above, and check again."}
	return append(some[:maxFindings], rest)
}
