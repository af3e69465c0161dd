package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
)

// table is a title, and rows of aligned columns.
type table struct {
	title string
	rows  [][]string
}

func newTable(title string, headings ...string) *table {
	return &table{title: title, rows: [][]string{headings}}
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print() {
	fmt.Printf("\n%s\n", t.title)
	columns := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // Nobody would read of the failure.
}

func number(value float64) string {
	if value < 20 {
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}
