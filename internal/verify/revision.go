package verify

import (
	"fmt"
	"net/http"
	"strings"

	"example.com/controlplane/internal/spec"
)

// Revision is what one reply says of its instance's build.
type Revision struct {
	Name    string // Empty if the reply names no build.
	Problem string // Why it names none.
	// Unnamed is true if the instance answered well and named no build. A reply that failed may just lack the header.
	Unnamed bool
}

// revisionOf reads a reply that came from the wanted cluster. The fault is the reply's, or "".
func revisionOf(header string, response *http.Response, fault string) Revision {
	if header == "" {
		return Revision{}
	}
	values := response.Header.Values(header)
	fromInstance := response.Header.Get(spec.DetailsHeader) == "via_upstream"
	if !fromInstance || (len(values) == 0 && fault != "") {
		return Revision{Problem: fault}
	}
	if len(values) == 0 {
		return Revision{Problem: "the reply has no " + header, Unnamed: true}
	}

	name := strings.Join(values, ", ")
	if err := spec.CheckRevision(name); err != nil {
		return Revision{Problem: fmt.Sprintf("the reply's %s %v", header, err), Unnamed: true}
	}
	return Revision{Name: name}
}
