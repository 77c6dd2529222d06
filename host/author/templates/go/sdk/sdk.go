// Package sdk has what every hook needs beside the bindings.
package sdk

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"

	context "example.com/plugin-name/bindings/tranche_plugin_context"
	log "example.com/plugin-name/bindings/tranche_plugin_log"
)

// Settings reads the plugin's settings, which the host has checked against the schema.
func Settings[T any]() (T, error) {
	var settings T
	if err := json.Unmarshal([]byte(context.Settings()), &settings); err != nil {
		return settings, fmt.Errorf("cannot read the settings: %w", err)
	}
	return settings, nil
}

// ForwardPanic tells the host a panic's message and line. Defer it in every hook.
func ForwardPanic() {
	if cause := recover(); cause != nil {
		log.Panicked(fmt.Sprintf("panicked at %s: %v", panicLine(), cause))
		panic(cause)
	}
}

// panicLine is the first line under ForwardPanic that is not the runtime's own.
func panicLine() string {
	for depth := 2; ; depth++ {
		_, file, line, found := runtime.Caller(depth)
		if !found || !strings.HasPrefix(file, "runtime/") && !strings.HasPrefix(file, "internal/") {
			return fmt.Sprintf("%s:%d", file, line)
		}
	}
}
