package verify

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"example.com/controlplane/internal/spec"
)

func TestALargeReplyIsReadToItsEnd(t *testing.T) {
	page := "welcome" + strings.Repeat(".", 3*maxProbeBody)
	for _, wanted := range []string{"", "welcome"} {
		service := spec.Service{Verify: &spec.Verify{Body: wanted}}
		faultOf := func(body io.Reader) string {
			return wholeReplyFault(service, &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)})
		}

		assert.Empty(t, faultOf(strings.NewReader(page)))
		assert.Contains(t, faultOf(io.MultiReader(strings.NewReader(page), iotest.ErrReader(io.ErrUnexpectedEOF))), "broke off")
	}
}
