package stack

import (
	"os"
	"testing"
)

func TestOnlyAPipeWithNoReaderIsBroken(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if isBroken(writer) {
		t.Error("a pipe that has a reader is broken")
	}
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	if !isBroken(writer) {
		t.Error("a pipe that has no reader is not broken")
	}
}
