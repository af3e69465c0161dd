package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
)

// This file reads bbolt's file format, version 2, and trusts none of its bytes. bbolt cannot do that for us:
// it hides a damaged meta page, and a damaged pointer or length can make it loop, panic or run out of memory.

const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2

	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16
	minPageSize      = 1 << 10
	maxPageSize      = 1 << 24

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	noFreelist = math.MaxUint64
)

var byteOrder = binary.NativeEndian

// metaPage describes one commit. The file starts with two, which the commits overwrite in turn.
type metaPage struct {
	_                        [pageHeaderSize]byte
	Magic, Version, PageSize uint32
	_                        uint32
	Root                     uint64
	_                        uint64
	Freelist                 uint64
	Pages                    uint64 // How many pages are in use or free.
	Transaction              uint64
	Checksum                 uint64
}

// readMetaPages returns the newest meta page that is whole, and reports whether the other one is whole too.
func readMetaPages(file io.ReaderAt) (newest metaPage, bothWhole bool, err error) {
	first, firstWhole := readMetaPage(file, 0)
	if firstWhole {
		second, secondWhole := readMetaPage(file, int64(first.PageSize))
		if secondWhole && second.Transaction > first.Transaction {
			return second, true, nil
		}
		return first, secondWhole, nil
	}

	// The first page would have said where the second one starts.
	for size := int64(minPageSize); size <= maxPageSize; size *= 2 {
		second, whole := readMetaPage(file, size)
		if whole && int64(second.PageSize) == size {
			return second, false, nil
		}
	}
	return metaPage{}, false, errNoMetaPage
}

var errNoMetaPage = errors.New("it has no valid meta page")

func readMetaPage(file io.ReaderAt, offset int64) (meta metaPage, whole bool) {
	data := make([]byte, binary.Size(meta))
	if _, err := file.ReadAt(data, offset); err != nil {
		return meta, false
	}
	_, _ = binary.Decode(data, byteOrder, &meta) // The data has the right size.

	hash := fnv.New64a()
	hash.Write(data[pageHeaderSize : len(data)-8])
	known := meta.Magic == boltMagic && meta.Version == boltVersion && meta.PageSize >= minPageSize
	return meta, known && meta.Checksum == hash.Sum64()
}

// page is a page together with its overflow pages, or the page inside a small bucket. It has at least a header.
type page []byte

func (p page) id() uint64       { return byteOrder.Uint64(p) }
func (p page) kind() uint16     { return byteOrder.Uint16(p[8:]) }
func (p page) count() uint64    { return uint64(byteOrder.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(byteOrder.Uint32(p[12:])) }

// element is an entry of a page. In a branch it has a child, and in a leaf a value.
type element struct {
	key, value []byte
	child      uint64
	isBucket   bool
}

// elements returns the entries of a branch or a leaf. bbolt writes their keys and values with no gap, after the table of entries.
func (p page) elements() ([]element, error) {
	end := pageHeaderSize + p.count()*elementSize
	inTree := p.kind() == branchPage || p.kind() == leafPage
	if !inTree || end > uint64(len(p)) {
		return nil, fmt.Errorf("page %d has a bad header", p.id())
	}

	elements := make([]element, p.count())
	for i := range elements {
		e := &elements[i]
		entry := pageHeaderSize + uint64(i)*elementSize
		field := func(offset uint64) uint64 { return uint64(byteOrder.Uint32(p[entry+offset:])) }

		var position, keySize, valueSize uint64
		if p.kind() == branchPage {
			position = field(0)
			keySize = field(4)
			e.child = byteOrder.Uint64(p[entry+8:])
		} else {
			e.isBucket = field(0)&1 != 0
			position = field(4)
			keySize = field(8)
			valueSize = field(12)
		}

		start := end
		end += keySize + valueSize
		if entry+position != start || end > uint64(len(p)) {
			return nil, fmt.Errorf("page %d has a bad entry", p.id())
		}
		e.key = p[start : start+keySize]
		e.value = p[start+keySize : end]
	}
	return elements, nil
}

// pageReader reads the pages of one commit. Each page can be read once, since no page has two uses.
type pageReader struct {
	file io.ReaderAt
	meta metaPage
	used []bool // By page id.
}

func newPageReader(file io.ReaderAt, meta metaPage) (*pageReader, error) {
	lastByte := int64(meta.Pages)*int64(meta.PageSize) - 1
	if _, err := file.ReadAt(make([]byte, 1), lastByte); err != nil {
		return nil, fmt.Errorf("it is cut short: %w", err)
	}
	return &pageReader{file: file, meta: meta, used: make([]bool, meta.Pages)}, nil
}

func (r *pageReader) use(id uint64) error {
	const metaPages = 2
	if id < metaPages || id >= r.meta.Pages {
		return fmt.Errorf("it has no page %d", id)
	}
	if r.used[id] {
		return fmt.Errorf("page %d has two uses", id)
	}
	r.used[id] = true
	return nil
}

func (r *pageReader) read(id uint64) (page, error) {
	if err := r.use(id); err != nil {
		return nil, err
	}
	size := uint64(r.meta.PageSize)
	header := make(page, pageHeaderSize)
	if _, err := r.file.ReadAt(header, int64(id*size)); err != nil {
		return nil, err
	}
	if header.id() != id {
		return nil, fmt.Errorf("page %d has a bad header", id)
	}

	for i := range header.overflow() {
		if err := r.use(id + 1 + i); err != nil {
			return nil, err
		}
	}
	whole := make(page, (1+header.overflow())*size)
	_, err := r.file.ReadAt(whole, int64(id*size))
	return whole, err
}

// checkFreelist makes sure that no later commit would write over a page that is in use.
func (r *pageReader) checkFreelist() error {
	if r.meta.Freelist == noFreelist {
		return nil
	}
	list, err := r.read(r.meta.Freelist)
	if err != nil {
		return err
	}

	ids := list[pageHeaderSize:]
	count := list.count()
	if count == math.MaxUint16 { // A long list starts with its length.
		count = byteOrder.Uint64(ids)
		ids = ids[8:]
	}
	if list.kind() != freelistPage || count > uint64(len(ids)/8) {
		return errors.New("its list of free pages has a bad header")
	}

	for i := range count {
		if err := r.use(byteOrder.Uint64(ids[8*i:])); err != nil {
			return fmt.Errorf("its list of free pages: %w", err)
		}
	}
	return nil
}

// buckets returns the first page of each bucket, by name.
func (r *pageReader) buckets() (map[string]page, error) {
	root, err := r.read(r.meta.Root)
	if err != nil {
		return nil, err
	}

	buckets := map[string]page{}
	err = r.each(root, func(e element) error {
		first, err := r.firstPage(e)
		buckets[string(e.key)] = first
		return err
	})
	return buckets, err
}

func (r *pageReader) firstPage(bucket element) (page, error) {
	if !bucket.isBucket || len(bucket.value) < bucketHeaderSize {
		return nil, errors.New("its list of buckets has a bad entry")
	}
	if id := byteOrder.Uint64(bucket.value); id != 0 {
		return r.read(id)
	}

	inline := page(bucket.value[bucketHeaderSize:])
	if len(inline) < pageHeaderSize || inline.kind() != leafPage || inline.id() != 0 {
		return nil, errors.New("a small bucket has a bad header")
	}
	return inline, nil
}

// each visits the leaves' entries under a page, and checks that their keys are in order.
func (r *pageReader) each(root page, visit func(element) error) error {
	var previous []byte
	return r.walk(root, nil, func(e element) error {
		if bytes.Compare(previous, e.key) >= 0 {
			return fmt.Errorf("the key %.60q is out of order", e.key)
		}
		previous = e.key
		return visit(e)
	})
}

// walk visits the leaves' entries under a page. The page's parent, if it has one, knows it by firstKey.
func (r *pageReader) walk(p page, firstKey []byte, visit func(element) error) error {
	elements, err := p.elements()
	if err != nil {
		return err
	}
	matchesParent := len(elements) > 0 && bytes.Equal(elements[0].key, firstKey)
	if firstKey != nil && !matchesParent {
		return fmt.Errorf("page %d does not start with the key %.60q", p.id(), firstKey)
	}

	for _, e := range elements {
		if p.kind() == leafPage {
			err = visit(e)
		} else {
			err = r.walkChild(e, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *pageReader) walkChild(branch element, visit func(element) error) error {
	child, err := r.read(branch.child)
	if err != nil {
		return err
	}
	return r.walk(child, branch.key, visit)
}
