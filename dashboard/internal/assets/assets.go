// Package assets serves the web UI, which `make ui` builds into dist/ui.
package assets

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed all:dist
var embedded embed.FS

const (
	root  = "dist/ui"
	index = "/index.html"
	// hashed is the folder of the files whose names change with their content.
	hashed = "/assets/"
)

// Built reports whether this binary has the UI.
func Built() bool {
	_, err := fs.Stat(embedded, root+index)
	return err == nil
}

// Handler answers with the page for any path that is no file, since the UI has routes of its own.
func Handler() http.Handler {
	var compressed sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Clean(r.URL.Path)
		content, err := embedded.ReadFile(root + name)
		if err != nil && !strings.HasPrefix(name, hashed) {
			name = index
			content, err = embedded.ReadFile(root + name)
		}
		switch {
		case !Built():
			http.Error(w, "This binary was built without the UI: build it with make.", http.StatusNotImplemented)
			return
		case err != nil:
			http.NotFound(w, r)
			return
		case strings.HasPrefix(name, hashed):
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
		if w.Header().Add("Vary", "Accept-Encoding"); strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			once, _ := compressed.LoadOrStore(name, sync.OnceValue(compressor(content)))
			content = once.(func() []byte)()
			w.Header().Set("Content-Encoding", "gzip")
		}
		_, _ = w.Write(content) // The browser has gone.
	})
}

func compressor(content []byte) func() []byte {
	return func() []byte {
		var out bytes.Buffer
		writer := gzip.NewWriter(&out)
		// Neither can fail on a buffer.
		_, _ = writer.Write(content)
		_ = writer.Close()
		return out.Bytes()
	}
}
