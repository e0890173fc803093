// The judge's findings, by the file and the line of the new code that each is about.

const LABELS = { fails: ["failed", "Fails"], unproven: ["checked", "Not proven"], flag: ["waiting", "Look at this"] };

export function evidence(output) {
  const marks = [];
  const add = (file, line, tone, text) => marks.push({ file, line: Number(line), tone, text });
  for (const [file, lines] of Object.entries(output.coverage?.untested ?? {}))
    for (const line of lines) add(file, line, "untested", "No test runs this line.");
  for (const { file, line, description } of output.mutants?.survived ?? [])
    add(file, line, "waiting", `No test catches this wrong version: ${description}`);
  for (const { file, line, test, why } of output.broken_promises ?? [])
    add(file, line, "failed", `No longer holds: ${test}. ${why}`);
  const adapted = new Set(output.findings?.filter((f) => f.kind === "changed_behaviour" && f.message).map((f) => f.test));
  for (const { file, line, test, old } of output.changed_behaviour ?? []) {
    const label = adapted.has(test) ? "Test adapted" : "Behaviour changed";
    add(file, line, "checked", `${label}: ${test}${old && `, which expected ${old}`}`);
  }
  for (const { effect, file, line, message, on_base } of output.findings ?? []) {
    const [tone, label] = LABELS[effect] ?? [];
    if (label && line && !on_base) add(file, line, tone, `${label}: ${message.split("\n")[0]}`);
  }
  return Map.groupBy(marks, (mark) => mark.file);
}
