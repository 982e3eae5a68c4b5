// Command images builds the container images of the controllers and the dashboard without Docker.
// Run it from the root of the repository.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// placeholderRegistry is where manifests/ says that the images are, so tarballs
// with this name run as they are on a node that has loaded them.
const placeholderRegistry = "registry.invalid"

var architectures = []string{"amd64", "arm64"}

type options struct {
	registry, tag string
	alsoTag       string
	arches        []string
	base          string
	caBundle      string
	out           string
	push          bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], ".", os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

// run makes one image for each *-controller folder of root, and one for the dashboard, whose UI must have been built.
func run(ctx context.Context, args []string, root string, log io.Writer) error {
	opts, err := parseFlags(args)
	if err != nil {
		return err
	}
	tags, err := imageTags(root, opts)
	if err != nil {
		return err
	}
	// Bases come first: a wrong one should not cost a compile.
	bases := map[string]v1.Image{}
	for _, arch := range opts.arches {
		if bases[arch], err = baseImage(ctx, opts, arch); err != nil {
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "winch-images-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	for _, tag := range tags {
		component := componentOf(tag)
		var images []platformImage
		for _, arch := range opts.arches {
			fmt.Fprintf(log, "building %s for linux/%s\n", component, arch)
			binary := filepath.Join(scratch, component+"-"+arch)
			if err := compile(ctx, filepath.Join(root, component), arch, binary); err != nil {
				return err
			}
			image, err := assemble(bases[arch], component, binary, opts.tag)
			if err != nil {
				return fmt.Errorf("assembling %s: %w", tag, err)
			}
			images = append(images, platformImage{arch, image})
		}
		if opts.push {
			err = push(ctx, tag, images, log)
			if err == nil && opts.alsoTag != "" && opts.alsoTag != opts.tag {
				err = push(ctx, tag.Tag(opts.alsoTag), images, log)
			}
		} else {
			err = writeTarballs(opts.out, tag, images, log)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parseFlags(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("images", flag.ContinueOnError)
	flags.StringVar(&opts.registry, "registry", "", "prefix of the image names, such as registry.example.com/winch")
	flags.StringVar(&opts.tag, "tag", "dev", "tag of the images")
	flags.StringVar(&opts.alsoTag, "also-tag", "", "a second tag to push")
	arches := flags.String("arch", "amd64", "architectures, separated by commas: "+strings.Join(architectures, ", "))
	flags.StringVar(&opts.base, "base", "", "base image; without one, the base holds only CA certificates")
	flags.StringVar(&opts.caBundle, "ca-bundle", os.Getenv("SSL_CERT_FILE"), "CA certificates for the empty base (default: this machine's)")
	flags.StringVar(&opts.out, "out", "dist/images", "folder for the tarballs")
	flags.BoolVar(&opts.push, "push", false, "push the images instead of writing tarballs")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if opts.registry == "" && opts.push {
		return opts, errors.New("--registry is needed, such as registry.example.com/winch")
	}
	if strings.Contains(opts.registry, "//") {
		return opts, fmt.Errorf("--registry %q must be HOST/PATH, with no scheme", opts.registry)
	}
	opts.registry = cmp.Or(strings.TrimSuffix(opts.registry, "/"), placeholderRegistry)
	for arch := range strings.SplitSeq(*arches, ",") {
		if arch = strings.TrimSpace(arch); !slices.Contains(architectures, arch) {
			return opts, fmt.Errorf("--arch %q is not one of %s", arch, strings.Join(architectures, ", "))
		}
		opts.arches = append(opts.arches, arch)
	}
	slices.Sort(opts.arches)
	opts.arches = slices.Compact(opts.arches)
	return opts, nil
}

func imageTags(root string, opts options) ([]name.Tag, error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	var tags []name.Tag
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasSuffix(entry.Name(), "-controller") && entry.Name() != "dashboard" {
			continue
		}
		// Strict, so that a name without a host is not taken to mean Docker Hub.
		tag, err := name.NewTag(opts.registry+"/"+entry.Name()+":"+opts.tag, name.StrictValidation)
		if err != nil {
			return nil, fmt.Errorf("--registry %q and --tag %q do not make an image name of the form HOST/PATH:TAG: %w", opts.registry, opts.tag, err)
		}
		tags = append(tags, tag)
	}
	if len(tags) == 0 {
		return nil, errors.New("found no *-controller folder: run this from the root of the repository")
	}
	return tags, nil
}

func componentOf(tag name.Tag) string { return filepath.Base(tag.RepositoryStr()) }

// compile passes only flags of the link step, so that it shares its cache with other builds.
func compile(ctx context.Context, dir, arch, binary string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".")
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling %s for %s: %w\n%s", dir, arch, err, output)
	}
	return nil
}
