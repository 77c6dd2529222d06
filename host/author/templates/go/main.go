// A Tranche plugin. The bindings call the packages named export_*, one for each interface in wit/plugin.wit.
package main

import _ "example.com/plugin-name/bindings/wit_exports"

func main() {}
