package release

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

// Rows is a release's evidence, with one row for each proxy.
//
// A caller waits while the rows are stored, so their JSON is packed: for a large fleet, packing
// takes a tenth of the time that an array of objects would. Rows are read back in order of id.
type Rows []Row

// packed is the stored form of [Rows].
type packed struct {
	Texts []string `json:"texts"` // The cell of a text is its index here. Texts[0] is "".
	Cells []byte   `json:"cells"` // One varint for each field of each row, in the order of [packer.row].
}

// MarshalJSON packs the rows.
func (rows Rows) MarshalJSON() ([]byte, error) {
	p := packer{textIndex: map[string]int64{}}
	p.Texts = make([]string, 1, 2*len(rows)+1)
	p.Cells = make([]byte, 0, 64*len(rows))

	for _, row := range rows {
		p.row(&row)
	}
	return json.Marshal(p.packed)
}

// UnmarshalJSON unpacks the rows.
func (rows *Rows) UnmarshalJSON(data []byte) error {
	p := packer{reading: true}
	p.err = json.Unmarshal(data, &p.packed)

	for p.err == nil && len(p.Cells) > 0 {
		var row Row
		p.row(&row)
		*rows = append(*rows, row)
	}
	slices.SortFunc(*rows, func(a, b Row) int { return strings.Compare(a.ID, b.ID) })
	return p.err
}

// packer writes or reads rows. Both directions go through the same methods, so the format is defined once.
// Each method takes a pointer to a field: it stores the field when writing, and sets the field when reading.
type packer struct {
	packed
	reading bool
	err     error

	textIndex  map[string]int64 // The position of each text in Texts.
	textColumn int              // Which of the row's texts comes next.
	// previousTexts holds the cells of the previous row's texts. Most rows repeat them, which saves a lookup in textIndex.
	previousTexts [4 + 3*len(types)]int64
	// previousTimes holds the last time in each column of times, in microseconds.
	previousTimes [2 + 2*len(types)]int64
}

var errDamaged = errors.New("the packed evidence is damaged")

func (p *packer) row(r *Row) {
	p.textColumn = 0
	p.text(&r.ID)
	p.text(&r.Group)
	p.text((*string)(&r.Status))
	p.text(&r.Detail)
	p.flag(&r.Client)
	p.flag(&r.Target)
	p.optionalTime(0, &r.ActiveAt)
	p.optionalTime(1, &r.VerifiedAt)

	for i := range types {
		if !present(p, &r.exchanges.byType[i]) {
			continue
		}
		e := &r.exchanges.byType[i].public
		p.text(&e.Version)
		p.text(&e.Nonce)
		p.text(&e.Error)
		p.flag(&r.exchanges.inherited[i])
		p.time(2+2*i, &e.SentAt)
		p.optionalTime(3+2*i, &e.AckedAt)
	}
}

// cell appends value and returns it when writing. When reading, it ignores value and returns the next cell.
func (p *packer) cell(value int64) int64 {
	if !p.reading {
		p.Cells = binary.AppendVarint(p.Cells, value)
		return value
	}

	value, size := binary.Varint(p.Cells)
	if size <= 0 {
		p.err = errDamaged
		return value
	}
	p.Cells = p.Cells[size:]
	return value
}

func (p *packer) flag(flag *bool) {
	var bit int64
	if *flag {
		bit = 1
	}
	*flag = p.cell(bit) == 1
}

func (p *packer) text(text *string) {
	if !p.reading {
		p.cell(p.intern(*text))
		return
	}

	index := p.cell(0)
	if index < 0 || index >= int64(len(p.Texts)) {
		p.err = errDamaged
		return
	}
	*text = p.Texts[index]
}

// intern returns the position in Texts of the row's next text, and adds the text if it is new.
func (p *packer) intern(text string) int64 {
	column := p.textColumn
	p.textColumn++
	if previous := p.previousTexts[column]; p.Texts[previous] == text {
		return previous
	}

	index := p.textIndex[text]
	if index == 0 && text != "" {
		index = int64(len(p.Texts))
		p.Texts = append(p.Texts, text)
		if column > 0 { // Column 0 is the id, which no other row repeats.
			p.textIndex[text] = index
		}
	}
	p.previousTexts[column] = index
	return index
}

// time stores a time as its difference from the previous time in the same column.
func (p *packer) time(column int, at *time.Time) {
	difference := p.cell(at.UnixMicro() - p.previousTimes[column])
	p.previousTimes[column] += difference
	if p.reading {
		*at = time.UnixMicro(p.previousTimes[column]).UTC()
	}
}

func (p *packer) optionalTime(column int, at **time.Time) {
	if present(p, at) {
		p.time(column, *at)
	}
}

// present stores whether an optional field has a value. When reading, it allocates that value.
func present[T any](p *packer, field **T) bool {
	isSet := *field != nil
	p.flag(&isSet)
	if isSet && p.reading {
		*field = new(T)
	}
	return isSet
}
