# Scalars that YAML readers disagree on. The cluster tests compare our reading with kubectl's.
apiVersion: example.com/v1
kind: Scalars
metadata:
  name: scalars
plain: [0444, yes, off, True, Y, 0x10, 1_000, 1.5, ~, 2026-01-01, 1:30, 1.2.3, 100m, 0x]
more: [0o17, 0b11, +12, -010, 0, 00, n, NO, Null, nULL, 1e3, 089, .5, 1., 12e03, 0_7, -0x1F, =, 12345678901234567]
quoted: ["0444", "yes", "y", "n", "off", "true", "null", "~", "", "1e3", "1_000", "0x10", "0o17", "089", ".5", ".inf", "1:30", "2026-01-01", "<<", "=", "- a", "a: b", " a ", "a #b", "*", "@a", "\t", "a\n", "a\n\n", " a\nb", "a \nb", "\u0085", "\u2028", "\r\n", "1__0", "+1", "_1"]
keys: {yes: a, "no": b, 1: c, 010: d, "<<": e}
