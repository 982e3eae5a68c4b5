package precheck

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/winchcd/winch/internal/text"
)

// edit replaces the occurrence of old that has so many others before it. Counting them
// finds the same place in a file's bytes as in its text, whatever its line ends and encoding.
type edit struct {
	old, new string
	earlier  int
}

// planEdit returns the edit for a use in a file, or else gives it an obstacle.
func (u *use) planEdit() edit {
	earlier, err := u.in.occurrence(u.field, u.kind.Version, -1)
	switch {
	case u.obstacle != "":
	case u.in.file.sealed:
		u.obstacle = "the file's SOPS MAC covers it: change it with `sops edit`"
	case err != nil:
		u.obstacle = err.Error()
	}
	return edit{u.kind.Version, u.served, earlier}
}

// lineBreak is what the YAML parser counts.
var lineBreak = regexp.MustCompile(`\r\n|[\n\r\x{85}\x{2028}\x{2029}]`)

// occurrence counts the occurrences of token in the file that precede one in a field's value: the last, if within is negative.
func (o *object) occurrence(field, token string, within int) (int, error) {
	node := o.document.Find(field)
	if node == nil || node.Anchor != "" {
		return 0, errors.New("other fields may share the value through an anchor")
	}
	if within < 0 {
		within = strings.Count(node.Value, token) - 1
	}
	source := o.file.text
	if o.holder != nil {
		source = o.holder.document.Text(o.heldAt)
	}
	lines := lineBreak.Split(source, -1)
	earlier := strings.Count(strings.Join(lines[:min(node.Line-1, len(lines))], "\n"), token)
	if node.Line <= len(lines) {
		line := []rune(lines[node.Line-1])
		// A block's text starts on the next line.
		if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
			line = line[:min(node.Column-1, len(line))]
		}
		earlier += strings.Count(string(line), token)
	}
	if o.holder != nil {
		return o.holder.occurrence(o.heldAt, token, earlier+within)
	}
	return earlier + within, nil
}

// applyEdits changes ASCII text whose characters each take width bytes. It returns nil if an edit has no place.
func applyEdits(data []byte, edits []edit, width int) []byte {
	// With no padding at either end, the bytes are the same in both byte orders.
	widen := func(ascii string) []byte {
		return []byte(strings.Join(strings.Split(ascii, ""), strings.Repeat("\x00", width-1)))
	}
	places := map[int]edit{}
	for _, e := range edits {
		found := regexp.MustCompile(regexp.QuoteMeta(string(widen(e.old)))).FindAllIndex(data, e.earlier+1)
		if len(found) <= e.earlier {
			return nil
		}
		places[found[e.earlier][0]] = e
	}
	var out []byte
	for i := 0; i < len(data); {
		if e, found := places[i]; found {
			out, i = append(out, widen(e.new)...), i+len(widen(e.old))
		} else {
			out, i = append(out, data[i]), i+1
		}
	}
	return out
}

// edited returns a file's new bytes, once they are seen to have the uses mended and no other.
func (in *inspection) edited(f *file, edits []edit) ([]byte, error) {
	wanted := applyEdits([]byte(f.text), edits, 1)
	for _, width := range []int{1, 2, 4} {
		data := applyEdits(f.data, edits, width)
		if decoded, err := text.Decode(data); data == nil || err != nil || !bytes.Equal(decoded, wanted) {
			continue
		}
		if len(in.usesOf(parseFile(f.name, f.shown, data, &Report{}))) == len(in.usesOf(f))-len(edits) {
			return data, nil
		}
	}
	return nil, errors.New("its place in the file is not certain")
}

func (in *inspection) usesOf(f *file) (uses []*use) {
	for _, o := range f.objects {
		uses = append(uses, in.usesIn(o)...)
	}
	return uses
}

// checkVersions reports the versions that Winch does not serve. With write, it mends those that it safely can.
func (in *inspection) checkVersions(files []*file, root string, write bool) error {
	var all []*use
	uses, edits := map[*file][]*use{}, map[*use]edit{}
	free := func(f *file) (free []edit) {
		for _, u := range uses[f] {
			if u.obstacle == "" {
				free = append(free, edits[u])
			}
		}
		return free
	}
	for _, f := range files {
		uses[f] = in.usesOf(f)
		all = append(all, uses[f]...)
		for _, u := range uses[f] {
			edits[u] = u.planEdit()
		}
		if len(free(f)) == 0 {
			continue
		}
		if _, err := in.edited(f, free(f)); err != nil {
			for _, u := range uses[f] {
				u.obstacle = cmp.Or(u.obstacle, err.Error())
			}
		}
	}
	holdTogether(all)

	var replacements []replacement
	for _, f := range files {
		if write && len(free(f)) > 0 {
			data, err := in.edited(f, free(f))
			if err != nil {
				return fmt.Errorf("%s cannot be rewritten, so no file was: %w", f.shown, err)
			}
			replacements = append(replacements, replacement{filepath.Join(root, filepath.FromSlash(f.name)), f.data, data})
		}
	}
	for _, u := range all {
		if write && u.obstacle == "" {
			u.in.add(Rewritten, u.field, "%s is now %s", u.kind.GroupVersion(), u.served)
		} else {
			u.reportUnserved()
		}
	}
	return replaceFiles(replacements)
}

type replacement struct {
	path          string
	before, after []byte
}

// replaceFiles writes every file's successor before it renames any, so that objects and their patches change together.
func replaceFiles(replacements []replacement) error {
	var staged []string
	defer func() {
		for _, name := range staged {
			_ = os.Remove(name)
		}
	}()
	for _, r := range replacements {
		name, err := r.stage()
		if staged = append(staged, name); err != nil {
			return fmt.Errorf("%s cannot be rewritten, so no file was: %w", r.path, err)
		}
	}
	for i, name := range staged {
		if err := os.Rename(name, replacements[i].path); err != nil {
			return fmt.Errorf("%d of %d files were rewritten, so restore them from Git before you try again: %w", i, len(staged), err)
		}
	}
	return nil
}

func (r replacement) stage() (name string, err error) {
	info, err := os.Lstat(r.path)
	if err != nil {
		return "", err
	}
	if now, err := os.ReadFile(r.path); err != nil || !info.Mode().IsRegular() || !bytes.Equal(now, r.before) {
		return "", cmp.Or(err, errors.New("it has changed since it was read"))
	}
	next, err := os.CreateTemp(filepath.Dir(r.path), ".winch-*")
	if err != nil {
		return "", err
	}
	_, err = next.Write(r.after)
	return next.Name(), errors.Join(err, next.Chmod(info.Mode()), next.Close())
}
