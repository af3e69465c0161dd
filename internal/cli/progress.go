package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// logInterval is how often a wait in which nothing changes is logged again.
const logInterval = 15 * time.Second

// progress shows a wait on stderr.
type progress struct {
	drawnLines  int
	loggedState string
	loggedAt    time.Time
}

// draw replaces what it drew before, and reports whether there is a terminal to draw on. The text must be printable.
func (p *progress) draw(text string) bool {
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return false
	}

	const cursorUp, eraseBelow = "\x1b[A", "\r\x1b[J"
	frame := strings.Repeat(cursorUp, p.drawnLines) + eraseBelow

	// If the terminal wrapped a line itself, the count of lines would be wrong.
	lines := wrap(text, max(1, cmp.Or(width, 80)-1))
	for _, line := range lines {
		frame += line + "\n"
	}
	p.drawnLines = len(lines)

	fmt.Fprint(os.Stderr, frame)
	return true
}

// wrap splits text into lines of at most width characters.
func wrap(text string, width int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		rest := []rune(strings.TrimSuffix(line, "\n"))
		for len(rest) > width {
			lines = append(lines, string(rest[:width]))
			rest = rest[width:]
		}
		lines = append(lines, string(rest))
	}
	return lines
}

func (p *progress) clear() {
	if p.drawnLines > 0 {
		p.draw("")
	}
}

// log writes a line when the state has changed, and otherwise once per logInterval.
func (p *progress) log(state, line string) {
	if state == p.loggedState && time.Since(p.loggedAt) < logInterval {
		return
	}
	p.loggedState = state
	p.loggedAt = time.Now()
	fmt.Fprintln(os.Stderr, p.loggedAt.UTC().Format(time.TimeOnly), printable(line))
}
