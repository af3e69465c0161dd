//go:build race

package e2e

// withRaceDetector says whether the tests have the race detector. The binary under test has it if they do.
const withRaceDetector = true
