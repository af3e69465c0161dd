package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	window    = 256 << 20
	frameSize = 16 << 10
)

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// link is a connection with one ADS stream. It speaks just enough HTTP/2, holds no buffer
// while it waits, and skips over resources: a gRPC client would cost more than the server.
type link struct {
	conn *net.TCPConn
	raw  syscall.RawConn

	buffer   *[256 << 10]byte
	unread   []byte // Of buffer.
	inFrame  int    // What is left of the current DATA frame.
	consumed int    // Since the last window update.
	err      error  // The first one. After it, reads return nothing.

	out    bytes.Buffer
	framer *http2.Framer
}

// The framer writes to memory, so its calls cannot fail.
func dial(source net.Addr, address string) (*link, error) {
	dialer := net.Dialer{LocalAddr: source}
	conn, err := dialer.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn.(*net.TCPConn)}
	l.raw, err = l.conn.SyscallConn()
	l.framer = http2.NewFramer(&l.out, nil)
	var headers bytes.Buffer
	encoder := hpack.NewEncoder(&headers)
	for pair := range slices.Chunk([]string{
		":method", "POST", ":scheme", "http", ":authority", address, ":path", discoveryv3.AggregatedDiscoveryService_StreamAggregatedResources_FullMethodName,
		"content-type", "application/grpc", "te", "trailers",
	}, 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]})
	}
	l.out.WriteString(http2.ClientPreface)
	_ = l.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	_ = l.framer.WriteWindowUpdate(0, window)
	_ = l.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: headers.Bytes(), EndHeaders: true})
	return l, errors.Join(err, l.conn.SetLinger(0)) // A close then leaves no port in TIME_WAIT.
}

// queue adds a message to the next flush. Requests wait for responses, so they never fill the server's window.
func (l *link) queue(parts ...[]byte) {
	message := slices.Concat(append([][]byte{make([]byte, 5)}, parts...)...)
	binary.BigEndian.PutUint32(message[1:], uint32(len(message)-5))
	for frame := range slices.Chunk(message, frameSize) {
		_ = l.framer.WriteData(1, false, frame)
	}
}

func (l *link) flush() {
	if l.err == nil && l.out.Len() > 0 {
		_, l.err = l.out.WriteTo(l.conn)
	}
}

// take returns up to n bytes of the connection. They are good until the next call.
func (l *link) take(n int) []byte {
	if len(l.unread) == 0 {
		l.flush()
		if err := l.raw.Read(l.fill); l.err == nil {
			l.err = err
		}
	}
	taken := l.unread[:min(n, len(l.unread))]
	l.unread = l.unread[len(taken):]
	return taken
}

func (l *link) fill(fd uintptr) bool {
	if l.buffer == nil {
		l.buffer = buffers.Get().(*[256 << 10]byte)
	}
	switch n, err := syscall.Read(int(fd), l.buffer[:]); {
	case errors.Is(err, syscall.EAGAIN):
		buffers.Put(l.buffer)
		l.buffer = nil
		return false
	case n > 0:
		l.unread = l.buffer[:n]
	default:
		l.err = errors.Join(io.EOF, err)
	}
	return true
}

// data is like take, for the stream's bytes. It answers the other frames on its way.
func (l *link) data(n int) []byte {
	for l.inFrame == 0 && l.err == nil {
		var header [9]byte
		l.copy(header[:], l.take)
		length, kind, flags := int(binary.BigEndian.Uint32(header[:])>>8), http2.FrameType(header[3]), http2.Flags(header[4])
		if kind == http2.FrameData {
			if l.inFrame, l.consumed = length, l.consumed+length; l.consumed > window/2 {
				_ = l.framer.WriteWindowUpdate(0, uint32(l.consumed))
				_ = l.framer.WriteWindowUpdate(1, uint32(l.consumed))
				l.consumed = 0
			}
			continue
		}
		payload := make([]byte, length)
		switch l.copy(payload, l.take); {
		case kind == http2.FramePing && !flags.Has(http2.FlagPingAck):
			_ = l.framer.WritePing(true, [8]byte(payload))
		case kind == http2.FrameSettings && !flags.Has(http2.FlagSettingsAck):
			_ = l.framer.WriteSettingsAck()
		case kind == http2.FrameRSTStream, kind == http2.FrameGoAway, kind == http2.FrameHeaders && flags.Has(http2.FlagHeadersEndStream):
			l.err = errors.New("the server ended the stream")
		}
	}
	taken := l.take(min(n, l.inFrame))
	l.inFrame -= len(taken)
	return taken
}

func (l *link) copy(into []byte, from func(int) []byte) {
	for len(into) > 0 && l.err == nil {
		into = into[copy(into, from(len(into))):]
	}
}

// response reads the next DiscoveryResponse. Each of its fields has a length.
func (l *link) response() (version, typeURL, nonce string) {
	var prefix [5]byte
	l.copy(prefix[:], l.data)
	left := int(binary.BigEndian.Uint32(prefix[1:]))
	varint := func() (value int) {
		for shift, b := 0, [1]byte{0x80}; b[0] >= 0x80 && l.err == nil; shift, left = shift+7, left-1 {
			l.copy(b[:], l.data)
			value |= int(b[0]&0x7f) << shift
		}
		return value
	}
	texts := [...]*string{1: &version, 4: &typeURL, 5: &nonce}
	for left > 0 && l.err == nil {
		field, length := varint()>>3, varint()
		for left -= length; length > 0 && l.err == nil; {
			part := l.data(length)
			if length -= len(part); field < len(texts) && texts[field] != nil {
				*texts[field] += string(part)
			}
		}
	}
	return version, typeURL, nonce
}
