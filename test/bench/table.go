package main

import (
	"fmt"
	"strings"
)

// table is printed as Markdown, ready for docs/scale.md.
type table struct {
	title    string
	headings []string
	rows     [][]string
}

func newTable(title string, headings ...string) *table {
	return &table{title: title, headings: headings}
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// print prints nothing for a table with no rows.
func (t *table) print() {
	if len(t.rows) == 0 {
		return
	}
	fmt.Printf("\n%s:\n\n", t.title)
	printRow(t.headings)
	fmt.Println(strings.Repeat("|---", len(t.headings)) + "|")
	for _, row := range t.rows {
		printRow(row)
	}
}

func printRow(cells []string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// number has a decimal only where that matters.
func number(value float64) string {
	if value < 20 {
		return fmt.Sprintf("%.1f", value)
	}
	return whole(int(value + 0.5))
}

// whole separates the thousands of a number that is not negative.
func whole(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", whole(n/1000), n%1000)
}
