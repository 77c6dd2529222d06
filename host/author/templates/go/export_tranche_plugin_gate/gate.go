// Package export_tranche_plugin_gate keeps a cluster from starting while it has a label.
package export_tranche_plugin_gate

import (
	wit "go.bytecodealliance.org/pkg/wit/types"

	clusters "example.com/plugin-name/bindings/tranche_plugin_clusters"
	gate "example.com/plugin-name/bindings/tranche_plugin_gate"
	"example.com/plugin-name/sdk"
)

type settings struct {
	Label string `json:"label"`
}

// Check gives one reply for each subject, in their order.
func Check(_ string, subjects []gate.Subject) wit.Result[[]gate.Reply, string] {
	defer sdk.ForwardPanic()
	given, err := sdk.Settings[settings]()
	if err != nil {
		return wit.Err[[]gate.Reply](err.Error())
	}
	replies := make([]gate.Reply, len(subjects))
	for i, subject := range subjects {
		replies[i].Verdict = decide(subject.Cluster.SomeOr(""), given.Label)
	}
	return wit.Ok[[]gate.Reply, string](replies)
}

func decide(name, key string) gate.Verdict {
	// The host notes this lookup, and asks again when the cluster changes.
	for _, cluster := range clusters.Get([]string{name}) {
		for _, label := range cluster.Labels {
			if label.F0 == key {
				return gate.MakeVerdictWait(gate.Hold{Reason: "held for " + label.F1})
			}
		}
	}
	return gate.MakeVerdictAllow(nil)
}
