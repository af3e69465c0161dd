package spec

// BasicAuth asks for a user and a password.
type BasicAuth struct {
	File string `json:"file,omitempty" doc:"An htpasswd file on the server, with SHA-1 hashes as from htpasswd -s."`
	Switch
}

func (v *validator) basicAuth(field string, a *BasicAuth) {
	if a == nil || v.switchedOff(field, a, &BasicAuth{Switch: a.Switch}) {
		return
	}
	if a.File == "" {
		v.Addf(field+".file", "is required: the path of an htpasswd file")
	}
}
