package spec

// RateLimit limits the requests of each client, on each proxy.
type RateLimit struct {
	Requests uint32   `json:"requests,omitempty"`
	Per      Duration `json:"per,omitempty"`
	Burst    uint32   `json:"burst,omitempty"`
	Header   string   `json:"header,omitempty"`
	Switch
}

// BasicAuth asks for a user and a password.
type BasicAuth struct {
	File string `json:"file,omitempty"`
	Switch
}

// ForwardAuth asks another server whether each request may pass.
type ForwardAuth struct {
	URL         string   `json:"url,omitempty"`
	CopyHeaders []string `json:"copy_headers,omitempty"`
	Switch
}
