package spec

// HeaderChanges edits the headers of a request or a response.
type HeaderChanges struct {
	Set    map[string]string `json:"set,omitempty"`
	Add    map[string]string `json:"add,omitempty"`
	Remove []string          `json:"remove,omitempty"`
	Switch
}

// Rewrite changes the URL that the backend gets.
type Rewrite struct {
	Prefix string `json:"prefix,omitempty"`
	Path   string `json:"path,omitempty"`
	Regex  string `json:"regex,omitempty"`
	To     string `json:"to,omitempty"`
	Host   string `json:"host,omitempty"`
	Switch
}

// Redirect answers with another URL.
type Redirect struct {
	Scheme string `json:"scheme,omitempty"`
	Host   string `json:"host,omitempty"`
	Port   int    `json:"port,omitempty"`
	Path   string `json:"path,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Status int    `json:"status,omitempty"`
	Switch
}

// Respond answers with a fixed reply.
type Respond struct {
	Status      int    `json:"status,omitempty"`
	Body        string `json:"body,omitempty"`
	File        string `json:"file,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	Switch
}

// CORS lets pages of other origins call the service.
type CORS struct {
	Origins     []string `json:"origins,omitempty"`
	Methods     []string `json:"methods,omitempty"`
	Headers     []string `json:"headers,omitempty"`
	Expose      []string `json:"expose,omitempty"`
	Credentials bool     `json:"credentials,omitempty"`
	MaxAge      Duration `json:"max_age,omitempty"`
	Switch
}
