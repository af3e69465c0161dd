package spec

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"strings"
)

// Respond answers with a fixed reply.
type Respond struct {
	Status      int      `json:"status,omitempty" maximum:"599" doc:"Default: 200."`
	Body        Verbatim `json:"body,omitempty" doc:"The text to send, as it is written."`
	File        string   `json:"file,omitempty" doc:"A file on the server, in place of body."`
	ContentType string   `json:"content_type,omitempty" doc:"Default: by the file's extension, or else plain text."`
	Switch
}

// Verbatim is text that keeps the spaces and line breaks at its ends.
type Verbatim string

// contentTypes is by extension. The system's table is not used, since it could differ between replicas.
var contentTypes = map[string]string{
	".css":         "text/css; charset=utf-8",
	".gif":         "image/gif",
	".htm":         "text/html; charset=utf-8",
	".html":        "text/html; charset=utf-8",
	".ico":         "image/x-icon",
	".jpeg":        "image/jpeg",
	".jpg":         "image/jpeg",
	".js":          "text/javascript; charset=utf-8",
	".json":        "application/json",
	".png":         "image/png",
	".svg":         "image/svg+xml",
	".webmanifest": "application/manifest+json",
	".webp":        "image/webp",
	".xml":         "application/xml",
}

// MediaType returns the reply's content type.
func (r *Respond) MediaType() string {
	return cmp.Or(r.ContentType, contentTypes[strings.ToLower(path.Ext(r.File))], "text/plain; charset=utf-8")
}

func (r *Respond) normalize() {
	if r != nil && !r.Off {
		r.Status = cmp.Or(r.Status, http.StatusOK)
	}
}

func (v *validator) respond(field string, r *Respond) {
	if r == nil {
		return
	}
	hasBody := r.Body != "" || r.File != ""
	switch {
	case r.Status < 200 || r.Status > 599:
		v.Addf(field+".status", "must be from 200 to 599")
	case hasBody && (r.Status == http.StatusNoContent || r.Status == http.StatusResetContent || r.Status == http.StatusNotModified):
		v.Addf(field+".status", "a reply with the status %d has no body", r.Status)
	}

	if r.Body != "" && r.File != "" {
		v.Addf(field, "takes only one of body and file")
	}
	if len(r.Body) > MaxPageSize {
		v.Addf(field+".body", "is larger than the limit of %s", Size(MaxPageSize))
	}

	if r.ContentType == "" {
		return
	}
	if mediaType, _, err := mime.ParseMediaType(r.ContentType); err != nil || !strings.Contains(mediaType, "/") {
		v.Addf(field+".content_type", "%q is not a media type, like application/json", r.ContentType)
		return
	}
	v.headerValue(field+".content_type", r.ContentType)
}
