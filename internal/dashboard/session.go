package dashboard

import (
	"net/http"
	"net/url"
	"strings"

	"example.com/controlplane/internal/client"
)

const cookieName = "controlplane_token"

func tokenOf(r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	token, _ := url.QueryUnescape(cookie.Value) // A garbled token counts as no token.
	return token
}

// setToken keeps a token until the browser closes, out of the reach of scripts and of the API's own routes. An empty token signs out.
func setToken(w http.ResponseWriter, r *http.Request, token string) {
	// Behind a load balancer that ends TLS, only the origin shows that the browser uses TLS.
	usesTLS := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	cookie := &http.Cookie{
		Name:     cookieName,
		Value:    url.QueryEscape(token),
		Path:     Root,
		HttpOnly: true,
		Secure:   usesTLS,
		SameSite: http.SameSiteLaxMode,
	}
	if token == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// redirectUnauthorized sends a viewer without a token to the sign-in page.
// A viewer with a bad token first tries the same page without it, because this server may need no token.
func redirectUnauthorized(w http.ResponseWriter, r *http.Request) {
	if tokenOf(r) == "" {
		http.Redirect(w, r, Root+"sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
		return
	}
	setToken(w, r, "")
	http.Redirect(w, r, r.URL.RequestURI(), http.StatusSeeOther)
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	form := struct{ Next, Problem string }{Next: r.FormValue("next")}
	if !strings.HasPrefix(form.Next, Root) || strings.Contains(form.Next, "..") {
		form.Next = Root
	}

	if r.Method == http.MethodPost {
		token := strings.TrimSpace(r.PostFormValue("token"))
		_, err := client.NewWithTransport(&inProcessTransport{api: d.api}, token).Caller(r.Context())
		if err == nil {
			setToken(w, r, token)
			http.Redirect(w, r, form.Next, http.StatusSeeOther)
			return
		}
		form.Problem = err.Error()
	}
	d.render(w, http.StatusOK, page{Template: "sign-in", Title: "Sign in", Data: form})
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setToken(w, r, "")
	http.Redirect(w, r, Root, http.StatusSeeOther)
}

// events is /events for a browser, which cannot put a token into that request.
func (d *dashboard) events(w http.ResponseWriter, r *http.Request) {
	d.api.ServeHTTP(w, client.EventsRequest(r, tokenOf(r)))
}
