package release

// judge sets each stage from the counts, and concludes the release once every stage has passed.
func (tr *trackedRelease) judge() {
	if !tr.Status.Unsettled() {
		return
	}

	// A stage can pass only if all earlier stages have passed.
	passed := tr.Step(Cached).State == StepPassed
	for i, step := range tr.Stages {
		count, perProxy := tr.Counts.Of(step.Stage)
		if !perProxy || step.State == StepSkipped {
			continue
		}
		passed = passed && tr.enoughPassed(step.Stage, count)
		if !passed {
			tr.Stages[i] = Step{Stage: step.Stage, State: StepPending}
		} else if step.State != StepPassed {
			tr.passStage(step.Stage)
		}
	}
	if !passed {
		return
	}

	if tr.Step(Verified).State == StepSkipped {
		tr.conclude(Converged)
	} else {
		tr.conclude(Proven)
	}
}

// enoughPassed reports whether a stage is complete when count targets have passed it.
func (tr *trackedRelease) enoughPassed(stage Stage, count int) bool {
	due := tr.Counts.Due(stage)
	if due < tr.plan.Min {
		return false
	}
	// The proxies of a group with nothing to probe finish without being verified.
	allProbesPassed := stage == Verified && tr.unproven == 0 && count > 0
	return count == due || allProbesPassed
}

func (tr *trackedRelease) passStage(stage Stage) {
	tr.Pass(stage, now())
	tr.revision++
	// A signal leads to a save. Nobody waits for the stage sent, and a save now would delay the save for the last ACK.
	if stage != Sent {
		tr.tracker.signal()
	}
}

func (tr *trackedRelease) conclude(status Status) {
	tr.Late = tr.Status == TimedOut && status != Superseded
	tr.Status = status
	if !status.Unsettled() {
		tr.stopChecks()
	}
	tr.revision++
	tr.tracker.signal()
}

// fail ends the release on one proxy's evidence.
func (tr *trackedRelease) fail(status Status, stage Stage, proxy string) {
	*tr.Step(stage) = Step{Stage: stage, State: StepFailed, At: new(now())}
	tr.culprit = proxy
	tr.conclude(status)
}
