package spec

// FileKind says what a [PlainFile] is for. It is stored, so a kind keeps its name.
type FileKind string

// PageFile is the body of a reply.
const PageFile FileKind = "page"

// PlainFile is a file on the server that a policy or a receiver names. It is read, stored and renewed as certificates are.
type PlainFile struct {
	Kind FileKind `json:"kind"`
	Path string   `json:"path"`
}

// FileRules say what a kind of file may hold.
type FileRules struct {
	MaxSize int64
	// Check returns what the proxies get of a file's content, or says why the file is not usable.
	// Every reader of the API can see the error, so it must not quote the content. Nil takes any content as it is.
	Check func(content []byte) ([]byte, error)
}

// MaxPageSize is the limit on the body of a reply that a proxy sends itself.
const MaxPageSize = 256 << 10

var fileRules = map[FileKind]FileRules{
	ErrorPageFile: {MaxSize: MaxPageSize, Check: checkErrorPage},
	PageFile:      {MaxSize: MaxPageSize},
	PasswordFile:  {MaxSize: maxPasswordFileSize, Check: cleanPasswords},

	ReceiverURLFile:   {MaxSize: maxReceiverFileSize, Check: cleanReceiverURL},
	SigningSecretFile: {MaxSize: maxReceiverFileSize, Check: cleanSigningSecrets},
}

// Rules returns the rules for files of the kind.
func (k FileKind) Rules() FileRules { return fileRules[k] }

// plainFiles returns the files that the policies of one service or route name.
func (p Policies) plainFiles(field string) []Secret {
	var files []Secret
	add := func(kind FileKind, key, path string) {
		if path != "" {
			files = append(files, Secret{Files: Files{Plain: PlainFile{Kind: kind, Path: path}}, Field: child(field, key)})
		}
	}

	p.dropSwitchedOff()
	if p.Respond != nil {
		add(PageFile, "respond.file", p.Respond.File)
	}
	if p.ErrorPage != nil {
		add(ErrorPageFile, "error_page", *p.ErrorPage)
	}
	if p.BasicAuth != nil {
		add(PasswordFile, "basic_auth.file", p.BasicAuth.File)
	}
	return files
}
