package main

import (
	"fmt"
	"slices"
	"time"
)

// The figures of a sample.
func lastACK(s sample) time.Duration   { return s.lastACK }
func acked(s sample) time.Duration     { return s.acked }
func answer(s sample) time.Duration    { return s.answer }
func serverCPU(s sample) time.Duration { return s.serverCPU }
func fleetCPU(s sample) time.Duration  { return s.fleetCPU }

func (results *fanOutResults) series(at cell, figure func(sample) time.Duration) series {
	var all series
	for _, s := range results.samples[at] {
		all.addTime(figure(s))
	}
	return all
}

func (results *fanOutResults) median(at cell, figure func(sample) time.Duration) float64 {
	return results.series(at, figure).median()
}

func (b *bench) reportFanOut(results *fanOutResults) {
	b.printTable(results.table("Milliseconds until the caller has a durable receipt", []string{switching, churning}, results.showReceipt))
	b.printTable(results.table("Milliseconds until the last ACK, and the ratio to controlplane's", scenarios, results.showLastACK))
	b.printTable(results.table("Milliseconds of CPU in a run: the server's / the fleet's", scenarios, results.showCPU))
	b.printTable(results.table("KB of resident memory for each proxy, at its highest after any scenario", []string{""}, results.showMemory))

	if slices.Contains(results.sizes, b.plan.target) {
		b.printTable(results.ratios(b.plan.target))
		results.score(b.scores, b.plan.target)
	}
}

func (results *fanOutResults) score(scores scores, at size) {
	floorSwitch := results.median(cell{at, floor, switching}, lastACK)
	floorChurn := results.median(cell{at, floor, churning}, lastACK)
	floorMemory := results.memory[cell{size: at, server: floor}]
	for _, name := range versions {
		scores.recordRatio(durableReceipt, name, results.median(cell{at, name, switching}, answer), floorSwitch)
		scores.recordRatio(churnSwitch, name, results.median(cell{at, name, churning}, lastACK), floorChurn)
		scores.recordRatio(proxyMemory, name, float64(results.memory[cell{size: at, server: name}]), float64(floorMemory))
	}
}

func (results *fanOutResults) showReceipt(at cell) string {
	if isBaseline(at.server) {
		return "-"
	}
	return results.series(at, answer).spread()
}

func (results *fanOutResults) showLastACK(at cell) string {
	times := results.series(at, lastACK)
	if at.server == ours {
		return times.spread()
	}
	own := results.median(cell{at.size, ours, at.scenario}, lastACK)
	return fmt.Sprintf("%s %.2f×", times.spread(), times.median()/own)
}

func (results *fanOutResults) showCPU(at cell) string {
	return number(results.median(at, serverCPU)) + " / " + number(results.median(at, fleetCPU))
}

func (results *fanOutResults) showMemory(at cell) string {
	return fmt.Sprint(results.memory[at] / 1000)
}

func (results *fanOutResults) has(at cell) bool {
	_, hasMemory := results.memory[at]
	return hasMemory || len(results.samples[at]) > 0
}

// table has a row for each size and scenario that was run, and a column for each server.
func (results *fanOutResults) table(title string, scenarios []string, show func(cell) string) *table {
	rows := newTable(title+" (simulated proxies)", append([]string{"proxies", "services", ""}, servers...)...)
	for _, s := range results.sizes {
		for _, scenario := range scenarios {
			if !results.has(cell{s, ours, scenario}) {
				continue
			}
			row := []string{fmt.Sprint(s.proxies), fmt.Sprint(s.services), scenario}
			for _, name := range servers {
				text := "-"
				if at := (cell{s, name, scenario}); results.has(at) {
					text = show(at)
				}
				row = append(row, text)
			}
			rows.add(row...)
		}
	}
	return rows
}

// ratios are those of a switch that have no target.
func (results *fanOutResults) ratios(at size) *table {
	rows := newTable(fmt.Sprintf("A switch at %d simulated proxies and %d services", at.proxies, at.services), "", "ratio")
	add := func(what string, value, base float64) {
		if value > 0 && base > 0 {
			rows.add(what, fmt.Sprintf("%.2f", value/base))
		}
	}

	own := cell{at, ours, switching}
	ownTime := results.median(own, lastACK)
	tenth := size{at.proxies / 10, at.services}
	add("the receipt, over the last ACK written", results.median(own, answer), ownTime)
	add("the receipt, over the last ACK read", results.median(own, answer), results.median(own, acked))
	add("the last ACK, over the floor's", ownTime, results.median(cell{at, floor, switching}, lastACK))
	add("a version per type, over controlplane", results.median(cell{at, perType, switching}, lastACK), ownTime)
	add("the library's example, over controlplane", results.median(cell{at, example, switching}, lastACK), ownTime)
	add("with 2% faulty, over with none", results.median(cell{at, ours, faulty}, lastACK), ownTime)
	add("over a tenth of the proxies", ownTime, results.median(cell{tenth, ours, switching}, lastACK))
	return rows
}
