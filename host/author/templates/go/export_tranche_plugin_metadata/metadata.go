// Package export_tranche_plugin_metadata is what the plugin says of itself.
package export_tranche_plugin_metadata

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	metadata "example.com/plugin-name/bindings/tranche_plugin_metadata"
)

const settingsSchema = `{
	"type": "object",
	"required": ["label"],
	"properties": { "label": { "type": "string", "description": "The key of the label that holds a cluster" } },
	"additionalProperties": false
}`

// Describe is asked once, when the component is loaded.
func Describe() metadata.Description {
	return metadata.Description{
		Name:           "plugin-name",
		Version:        "0.1.0",
		SettingsSchema: wit.Some(settingsSchema),
		Grants:         `{}`,
		Points:         []string{"cluster-gate"},
		BatchSize:      100,
	}
}
