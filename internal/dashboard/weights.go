package dashboard

import (
	"fmt"
	"strings"

	"example.com/controlplane/internal/spec"
)

// otherColours is how many colours style.css has for backends that are named after none.
const otherColours = 4

// colourOf returns the class of a backend's colour. It depends on the name alone, and so is the same on every page and in each direction.
func colourOf(backend string) string {
	name := strings.ToLower(backend)
	for _, colour := range []string{"blue", "green"} {
		if strings.Contains(name, colour) {
			return "backend-" + colour
		}
	}

	sum := 0 // Names that differ by one, like v1 and v2, get different colours.
	for _, c := range []byte(name) {
		sum += int(c)
	}
	return fmt.Sprintf("backend-%d", sum%otherColours)
}

// weightBar is some weights as a bar that is 100 wide.
type weightBar struct{ Parts []weightPart }

type weightPart struct {
	Backend, Colour string
	Start, Weight   uint32
}

func newWeightBar(weights spec.Weights) *weightBar {
	bar := &weightBar{}
	var start uint32
	for _, backend := range spec.Names(weights) {
		if weight := weights[backend]; weight > 0 {
			bar.Parts = append(bar.Parts, weightPart{Backend: backend, Colour: colourOf(backend), Start: start, Weight: weight})
			start += weight
		}
	}
	return bar
}
