package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// A value is gzipped JSON. That shrinks a fleet's evidence many times over, and
// adds the checksum that bbolt's pages lack.

// A compressor takes about 1 MB to set up.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only a bad level fails.
	return w
}}

func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&out)

	err := json.NewEncoder(w).Encode(value)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func decode(data []byte, into any) error {
	if data == nil {
		return ErrNotFound
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
