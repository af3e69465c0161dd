package nacos

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// payload is the one protobuf message of Nacos's gRPC services. It wraps a request or a response in JSON:
//
//	message Payload  { Metadata metadata = 2; google.protobuf.Any body = 3; }
//	message Metadata { string type = 3; map<string, string> headers = 7; string clientIp = 8; }
type payload struct {
	kind     string // Like "SubscribeServiceRequest".
	headers  map[string]string
	clientIP string
	body     []byte
}

// The numbers of the fields.
const (
	payloadMetadata  = 2
	payloadBody      = 3
	metadataType     = 3
	metadataHeaders  = 7
	metadataClientIP = 8
	entryKey         = 1
	entryValue       = 2
	anyValue         = 2
)

func (p *payload) decodeBody(into any) error {
	if err := json.Unmarshal(p.body, into); err != nil {
		return fmt.Errorf("read Nacos's %.100q: %w", p.kind, err)
	}
	return nil
}

// codec encodes a *payload for gRPC. It decodes only the type and the body.
type codec struct{}

// Name is empty, so that the content type is plain application/grpc.
func (codec) Name() string { return "" }

func (codec) Marshal(message any) ([]byte, error) {
	p := message.(*payload)
	metadata := appendField(nil, metadataType, []byte(p.kind))
	for key, value := range p.headers {
		entry := appendField(nil, entryKey, []byte(key))
		entry = appendField(entry, entryValue, []byte(value))
		metadata = appendField(metadata, metadataHeaders, entry)
	}
	metadata = appendField(metadata, metadataClientIP, []byte(p.clientIP))

	data := appendField(nil, payloadMetadata, metadata)
	return appendField(data, payloadBody, appendField(nil, anyValue, p.body)), nil
}

func (codec) Unmarshal(data []byte, message any) error {
	kind, err := findField(data, payloadMetadata, metadataType)
	if err != nil {
		return err
	}
	body, err := findField(data, payloadBody, anyValue)
	if err != nil {
		return err
	}
	*message.(*payload) = payload{kind: string(kind), body: body}
	return nil
}

func appendField(data []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), value)
}

// findField follows a path of field numbers through nested messages. It returns nil if a field is not set.
func findField(message []byte, path ...protowire.Number) ([]byte, error) {
	if len(path) == 0 {
		return message, nil
	}

	var value []byte
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		if number == path[0] && wireType == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(message)
			value, _ = protowire.ConsumeBytes(message[tagLength:]) // ConsumeField has checked it.
		}
		message = message[length:]
	}
	return findField(value, path[1:]...)
}
