package main

import (
	"context"
	"fmt"
	"os"
)

// measureBinary prints the size of the binary, and that of the same code linked without symbols, as the image and the archives have it.
func (b *bench) measureBinary(ctx context.Context) error {
	box, err := newSandbox(ctx, b.options)
	if err != nil {
		return err
	}
	defer box.close()

	stripped := box.path("stripped")
	output, err := box.command("go", "build", "-ldflags", "-s -w", "-o", stripped, "example.com/controlplane/cmd/controlplane").CombinedOutput()
	if err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}

	rows := newTable("The binary", "", "MB")
	for _, file := range []struct{ what, path string }{{"stripped", stripped}, {"with symbols", b.binary}, {"released, with symbols", b.released}} {
		info, err := os.Stat(file.path)
		if err != nil {
			return err
		}
		rows.add(file.what, fmt.Sprintf("%.1f", float64(info.Size())/1e6))
	}
	rows.print()
	return nil
}
