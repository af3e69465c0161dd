package xds

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
)

// Encoded is a message that is sent as it is, with no copy. Its parts must never change.
type Encoded mem.BufferSlice

// codec passes an [Encoded], a [rawMessage] and a [pooledMessage] through, and treats any other message as protobuf.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if encoded, ok := message.(Encoded); ok {
		return mem.BufferSlice(encoded), nil
	}
	return c.CodecV2.Marshal(message)
}

// rawMessage is a received message that is not decoded yet.
type rawMessage []byte

// pooledMessage is like [rawMessage], in a buffer of gRPC's pool. The receiver must free it, and keep none of its bytes.
type pooledMessage struct{ mem.Buffer }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	switch message := into.(type) {
	case *rawMessage:
		*message = data.Materialize()
	case *pooledMessage:
		message.Buffer = data.MaterializeToBuffer(mem.DefaultBufferPool())
	default:
		return c.CodecV2.Unmarshal(data, into)
	}
	return nil
}

// Transport returns the settings of gRPC for a large fleet. With them, a stream can send an [Encoded].
func Transport() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		// The defaults would take two hours to find a dead proxy, and would hang up on Envoy's own pings.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// With dynamic windows, gRPC would send a ping after each ACK to measure the link.
		grpc.StaticStreamWindowSize(1 << 20), grpc.StaticConnWindowSize(1 << 20),
	}
}
