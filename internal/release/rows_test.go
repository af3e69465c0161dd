package release

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestRowsReadBackAsTheyWereStored(t *testing.T) {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "b"}), rapid.String())
	moment := rapid.Map(rapid.Int64Range(0, 1<<52), func(at int64) time.Time { return time.UnixMicro(at).UTC() })
	rapid.Check(t, func(t *rapid.T) {
		var rows, read Rows
		for _, id := range slices.Sorted(slices.Values(rapid.SliceOfNDistinct(text, 0, 5, rapid.ID).Draw(t, "ids"))) {
			row := Row{
				ID: id, Group: text.Draw(t, "group"), Status: rapid.SampledFrom(RowStatuses).Draw(t, "status"), Detail: text.Draw(t, "detail"),
				Client: rapid.Bool().Draw(t, "client"), Target: rapid.Bool().Draw(t, "target"),
				ActiveAt: rapid.Ptr(moment, true).Draw(t, "active"), VerifiedAt: rapid.Ptr(moment, true).Draw(t, "verified"),
			}
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(types)-1), 0, 5).Draw(t, "types") {
				row.exchanges.inherited[i], row.exchanges.byType[i] = rapid.Bool().Draw(t, "inherited"), &exchange{public: Exchange{
					Version: text.Draw(t, "version"), Nonce: text.Draw(t, "nonce"), Error: text.Draw(t, "error"),
					SentAt: moment.Draw(t, "sent"), AckedAt: rapid.Ptr(moment, true).Draw(t, "acked"),
				}}
			}
			rows = append(rows, row)
		}
		stored, err := json.Marshal(rows)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, &read))
		require.Equal(t, rows, read)
	})
	for _, damaged := range []string{`{"texts":[""],"cells":"Ag=="}`, `{"texts":[""],"cells":"AA=="}`, `{"cells":"gA=="}`} {
		assert.ErrorIs(t, json.Unmarshal([]byte(damaged), new(Rows)), errDamaged)
	}
}

// sampleRows has every kind of field, and texts that repeat within a column and across columns.
func sampleRows() Rows {
	sent := time.UnixMicro(1_700_000_000_000_000).UTC()
	acked := sent.Add(time.Millisecond)

	verified := Row{ID: "a", Group: "edge", Status: RowVerified, Target: true, ActiveAt: &acked, VerifiedAt: &acked}
	for i := range types {
		verified.exchanges.byType[i] = &exchange{public: Exchange{Version: "v2", Nonce: "1", SentAt: sent, AckedAt: &acked}}
		verified.exchanges.inherited[i] = i%2 == 0
	}
	nacked := Row{ID: "b", Group: "edge", Status: RowNacked, Client: true, Detail: "no"}
	nacked.exchanges.byType[3] = &exchange{public: Exchange{Version: "v2", Nonce: "a", SentAt: sent, Error: "no"}}
	return Rows{verified, nacked, {ID: "c", Status: RowLost}}
}

// FuzzPackedRows takes the texts and the cells apart, since few mutations of whole JSON are still valid base64.
func FuzzPackedRows(f *testing.F) {
	stored, err := json.Marshal(sampleRows())
	require.NoError(f, err)
	var seed packed
	require.NoError(f, json.Unmarshal(stored, &seed))
	texts := strings.Join(seed.Texts, "\n")
	f.Add(texts, seed.Cells)
	f.Add(texts, seed.Cells[:len(seed.Cells)/2])
	f.Add("", make([]byte, 3*minRowSize))
	f.Add("", bytes.Repeat([]byte{0xff}, 11)) // A varint that overflows.
	f.Add("", []byte{1})                      // The index -1.
	f.Add("", stored)

	f.Fuzz(func(t *testing.T, texts string, cells []byte) {
		data, err := json.Marshal(packed{Texts: strings.Split(texts, "\n"), Cells: cells})
		require.NoError(t, err)
		requireRoundTrip(t, data)
		requireRoundTrip(t, cells)
	})
}

// minRowSize is the size in bytes of a row with no time and no exchange: four texts, and a flag for each other field.
const minRowSize = 4 + 4 + len(types)

// requireRoundTrip checks that the size of the input bounds the number of rows, and that rows which decode can be stored again.
func requireRoundTrip(t *testing.T, data []byte) {
	var rows Rows
	err := rows.UnmarshalJSON(data)
	require.LessOrEqual(t, len(rows), 1+len(data)/minRowSize)
	if err != nil {
		return
	}

	stored, err := json.Marshal(rows)
	require.NoError(t, err)
	var again Rows
	require.NoError(t, json.Unmarshal(stored, &again))
	require.Equal(t, rows, again)
}
