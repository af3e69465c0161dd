package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
)

// output writes a command's result, for people or as JSON.
type output struct {
	cmd    *cobra.Command
	asJSON bool
	text   bytes.Buffer
}

func newOutput(cmd *cobra.Command) *output {
	out := &output{cmd: cmd}
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print JSON")
	return out
}

// show prints the value as JSON, or else the lines and tables that describe adds.
func (o *output) show(value any, describe func()) error {
	if o.asJSON {
		return writeJSON(o.cmd.OutOrStdout(), value)
	}
	describe()
	_, err := o.text.WriteTo(o.cmd.OutOrStdout())
	return err
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (o *output) linef(format string, args ...any) {
	o.text.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

// table adds aligned columns, set apart from what came before. The heading is their names, between spaces.
func table[T any](o *output, heading string, items []T, cells func(T) []string) {
	if o.text.Len() > 0 {
		o.text.WriteByte('\n')
	}
	columns := tabwriter.NewWriter(&o.text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, strings.ReplaceAll(heading, " ", "\t"))
	for _, item := range items {
		row := cells(item)
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A buffer does not fail.
}

// printable escapes the characters that would move the cursor, start a line or
// reorder text, since a proxy or another user chose much of what is printed.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

func yesNo(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}
