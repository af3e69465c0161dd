package xds

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxUnservedTypes is how many unserved types are logged for one stream.
const maxUnservedTypes = 8

// ignoreUnserved leaves a request for a type that is not served, such as RTDS, without an answer.
// Ending the stream would also cut the proxy off from its routes, and so from any rollback.
func (s *stream) ignoreUnserved(r *request) error {
	if r.GetTypeUrl() == "" {
		return status.Error(codes.InvalidArgument, "a request on an ADS stream needs a type_url")
	}
	s.logUnserved(r.GetTypeUrl())
	return s.limitRate(r)
}

func (s *stream) logUnserved(typeURL string) {
	typeURL = truncateName(typeURL)
	if len(s.unserved) == maxUnservedTypes || slices.Contains(s.unserved, typeURL) {
		return
	}

	s.unserved = append(s.unserved, strings.Clone(typeURL))
	s.server.options.Log.Warn("proxy asks for a type that is not served, and gets no answer for it", "node", s.id, "type", typeURL)
}
