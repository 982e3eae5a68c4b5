package signin

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/text"
)

// folder is the mounted Secret.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// read returns the text of the file that a field names, without its last line ends.
// Errors leave out the field's value, where someone may have put the secret itself.
func (f folder) read(field, name string) (string, error) {
	if name == "" {
		return "", fmt.Errorf("%s is required", field)
	}
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%s must name a file inside %s", field, f)
	}
	content, err := text.ReadFile(f.path(name))
	if err != nil {
		return "", fmt.Errorf("%s must name a text file in %s: %s", field, f, strings.ReplaceAll(err.Error(), f.path(name), "that file"))
	}
	if strings.TrimSpace(string(content)) == "" {
		return "", fmt.Errorf("%s names an empty file", field)
	}
	return strings.TrimRight(string(content), "\r\n"), nil
}

// trust returns a configuration that accepts the system's authorities, and those in caFile unless that is empty.
func (f folder) trust(caFile string) (*tls.Config, error) {
	var authorities string
	if caFile != "" {
		var err error
		if authorities, err = f.read("caFile", caFile); err != nil {
			return nil, err
		}
	}
	settings, err := access.ReadTLS(map[string][]byte{"caFile": []byte(authorities)})
	return settings.Config(), err
}
