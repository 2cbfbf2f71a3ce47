package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dlx-exporter/dlx-exporter/internal/manifest"
	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

// maxInputBytes bounds a file, or all files of a directory. An export of 5,000 queues has about 2 MiB.
const maxInputBytes = 64 << 20

// Input is a topology that was read from files.
type Input struct {
	Clusters []manifest.Cluster
	// Version replaces the RabbitMQ version that the files name, if they do.
	Version topology.Version

	notes        []string
	fromOperator bool
}

// Read reads a definitions file or Topology Operator resources from a file, from stdin for the path "-",
// or the latter from a directory and those below it.
func Read(path string, stdin io.Reader) (Input, error) {
	r := &reader{left: maxInputBytes}
	if path == "-" {
		data, err := r.read("standard input", stdin)
		if err != nil {
			return Input{}, err
		}
		return r.single("standard input", data)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return r.directory(path)
	}
	data, err := r.readFile(path)
	if err != nil {
		return Input{}, err
	}
	return r.single(path, data)
}

type reader struct {
	left      int64
	resources manifest.Set
}

func (r *reader) readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give --definitions a readable file or directory, or - for standard input", err)
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *reader) read(name string, from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, r.left+1))
	if r.left -= int64(len(data)); err == nil && r.left < 0 {
		err = errors.New("the input is larger than the limit of 64 MiB; check one vhost at a time")
	}
	if err == nil {
		// PowerShell's ">" saves UTF-16.
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func (r *reader) single(name string, data []byte) (Input, error) {
	start := bytes.TrimSpace(data)
	if len(start) == 0 {
		return Input{}, fmt.Errorf("%s: is empty; check the command that was to write it", name)
	}
	if start[0] == '{' || start[0] == '[' || extension(name) == ".json" {
		specs, err := topology.ParseDefinitions(data)
		if err == nil {
			return Input{Clusters: []manifest.Cluster{{VHosts: specs}}}, nil
		}
		if !bytes.Contains(data, []byte("apiVersion")) { // resources can be written as JSON too
			return Input{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := r.resources.Add(name, data); err != nil {
		return Input{}, err
	}
	return r.finish(name + ": is no definitions file (JSON), and has")
}

func (r *reader) directory(root string) (Input, error) {
	// The separator makes the walk follow a root that is a symbolic link.
	root = filepath.Clean(root) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != root && entry != nil && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension(path)):
			return nil
		}
		data, err := r.readFile(path)
		if err != nil || extension(path) == ".json" && !bytes.Contains(data, []byte(manifest.APIGroup+"v1")) {
			return err
		}
		return r.resources.Add(path, data)
	})
	if err != nil {
		return Input{}, err
	}
	return r.finish(root + ": a definitions file must be named by itself, and the .yaml, .yml and .json files here have")
}

func (r *reader) finish(subject string) (Input, error) {
	if r.resources.Empty() {
		return Input{}, fmt.Errorf("%s no Queue, Exchange, Binding, Policy or Vhost of apiVersion %sv1beta1, so nothing was checked", subject, manifest.APIGroup)
	}
	clusters, err := r.resources.Clusters()
	return Input{Clusters: clusters, notes: r.resources.Notes, fromOperator: true}, err
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }
