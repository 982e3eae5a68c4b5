// Package bounds holds the flags that limit how large a source may be.
package bounds

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Source bounds one source, unpacked.
type Source struct {
	Size  int64
	Files int
}

// Default is what the flags default to.
var Default = Source{Size: 1 << 30, Files: 200_000}

// BindFlags adds the flags, and sets the defaults.
func (l *Source) BindFlags(flags *pflag.FlagSet) { BindFlags(flags, &l.Size, &l.Files) }

// BindFlags is Source's, for bounds that are kept in other fields.
func BindFlags(flags *pflag.FlagSet, size *int64, files *int) {
	*size = Default.Size
	flags.Var((*ByteCount)(size), "max-source-size", "The most that one source may hold unpacked, in bytes or as a quantity such as 512Mi.")
	flags.IntVar(files, "max-source-files", Default.Files, "The most files that one source may hold.")
}

// Validate checks the flags.
func (l *Source) Validate() error {
	if l.Size < 1 || l.Files < 1 {
		return errors.New("--max-source-size and --max-source-files must be at least 1")
	}
	return nil
}

// TooLarge is the error for a source past Size.
func (l *Source) TooLarge() error {
	return fmt.Errorf("the source unpacks to more than the limit of %d bytes (--max-source-size)", l.Size)
}

// TooManyFiles is the error for a source past Files.
func (l *Source) TooManyFiles() error {
	return fmt.Errorf("the source has more than the limit of %d files (--max-source-files)", l.Files)
}

// ByteCount is a flag for a size, in bytes or as a quantity.
type ByteCount int64

func (b *ByteCount) Type() string   { return "bytes" }
func (b *ByteCount) String() string { return strconv.FormatInt(int64(*b), 10) }

func (b *ByteCount) Set(text string) error {
	quantity, err := resource.ParseQuantity(text)
	*b = ByteCount(quantity.Value())
	return err
}
