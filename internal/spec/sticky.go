package spec

import (
	"cmp"
	"strings"
	"time"
)

// Sticky says what keeps a user on one side of a split.
type Sticky struct {
	Cookie string   `json:"cookie,omitempty" doc:"A cookie that the proxies set for this. Default: controlplane_user."`
	TTL    Duration `json:"ttl,omitempty" doc:"How long the cookie lasts. Default: 720h."`
	Header string   `json:"header,omitempty" doc:"Instead of a cookie: a header that names the user."`
}

func (s *Sticky) normalize() {
	s.Header = strings.ToLower(s.Header)
	if s.Header == "" {
		s.Cookie = cmp.Or(s.Cookie, "controlplane_user")
		s.TTL = cmp.Or(s.TTL, Duration(30*24*time.Hour))
	}
}
