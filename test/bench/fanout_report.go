package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// figure is one of a sample's times.
type figure func(sample) time.Duration

func lastACK(s sample) time.Duration   { return s.lastACK }
func answer(s sample) time.Duration    { return s.answer }
func serverCPU(s sample) time.Duration { return s.serverCPU }
func fleetCPU(s sample) time.Duration  { return s.fleetCPU }

func (results fanOutResults) series(at cell, f figure) series {
	var all series
	for _, s := range results.samples[at] {
		all.addTime(f(s))
	}
	return all
}

func (results fanOutResults) median(at cell, f figure) float64 { return results.series(at, f).median() }

func (results fanOutResults) score(scores scores, at size) {
	floorSwitch := results.median(cell{at, floor, switching}, lastACK)
	floorChurn := results.median(cell{at, floor, churning}, lastACK)
	floorMemory := results.memory[cell{size: at, server: floor}]
	releasedReceipt := results.median(cell{at, released, switching}, answer)
	for _, name := range versions {
		receipt := results.median(cell{at, name, switching}, answer)
		scores.recordRatio(durableReceipt, name, receipt, floorSwitch)
		scores.recordRatio(receiptChange, name, receipt, releasedReceipt)
		scores.recordRatio(churnSwitch, name, results.median(cell{at, name, churning}, lastACK), floorChurn)
		scores.recordRatio(proxyMemory, name, float64(results.memory[cell{size: at, server: name}]), float64(floorMemory))
	}
}

// scenarioRows are the rows of times in [fanOutResults.scenarioTable].
var scenarioRows = []struct {
	what     string
	scenario string
	figure   figure
	realOnly bool // A baseline has no such figure.
}{
	{"A switch, until the durable receipt", switching, answer, true},
	{"A switch, until the last ACK", switching, lastACK, false},
	{"A switch while 1% stall and 1% NACK, until the last ACK of the others", faulty, lastACK, false},
	{"A switch under churn, until the durable receipt", churning, answer, true},
	{"A switch under churn, until the last ACK", churning, lastACK, false},
	{"One endpoint changes, until the last ACK", endpoint, lastACK, false},
	{"Every proxy reconnects at once, until the last ACK", reconnecting, lastACK, false},
	{"The server's CPU for a switch", switching, serverCPU, false},
	{"The fleet's CPU for a switch", switching, fleetCPU, false},
	{"The server's CPU when every proxy reconnects", reconnecting, serverCPU, false},
}

// scenarioTable has a column for each server.
func (results fanOutResults) scenarioTable(f fanOut) *table {
	title := fmt.Sprintf("Milliseconds with %s simulated proxies and %s services", whole(f.proxies), whole(f.services))
	rows := newTable(title, append([]string{""}, f.servers...)...)
	for _, row := range scenarioRows {
		cells := []string{row.what}
		for _, name := range f.servers {
			times := results.series(cell{f.size, name, row.scenario}, row.figure)
			if row.realOnly && isBaseline(name) {
				times = nil
			}
			cells = append(cells, times.spread())
		}
		rows.add(cells...)
	}

	sent := []string{"KB sent to each proxy for a switch"}
	held := []string{"KB of memory for each proxy"}
	for _, name := range f.servers {
		sent = append(sent, results.kilobytesSent(cell{f.size, name, switching}).brief())
		held = append(held, results.kilobytesHeld(cell{size: f.size, server: name}))
	}
	rows.add(sent...)
	rows.add(held...)
	return rows
}

func (results fanOutResults) kilobytesSent(at cell) series {
	var all series
	for _, s := range results.samples[at] {
		all = append(all, s.kilobytes)
	}
	return all
}

func (results fanOutResults) kilobytesHeld(at cell) string {
	bytes, measured := results.memory[at]
	if !measured {
		return noFigure
	}
	return whole(bytes / 1000)
}

// sizeTable has a row for each size at which a switch was timed, by any part.
func (results fanOutResults) sizeTable() *table {
	var sizes []size
	for at := range results.samples {
		if !slices.Contains(sizes, at.size) {
			sizes = append(sizes, at.size)
		}
	}
	slices.SortFunc(sizes, func(a, b size) int { return cmp.Or(a.proxies-b.proxies, a.services-b.services) })

	names := []string{ours, floor, perType, example, replicated}
	rows := newTable("Milliseconds for a switch. The first time ends with the durable receipt, and the others with the last ACK",
		append([]string{"Simulated proxies", "Services", "Receipt"}, names...)...)
	for _, s := range sizes {
		cells := []string{whole(s.proxies), whole(s.services), results.series(cell{s, ours, switching}, answer).brief()}
		for _, name := range names {
			cells = append(cells, results.series(cell{s, name, switching}, lastACK).brief())
		}
		rows.add(cells...)
	}
	return rows
}
