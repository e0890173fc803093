// Runs in Jest before any file of the project.
"use strict";
const bridge = process[Symbol.for("doggedly")];
if (bridge?.job.mutable) bridge.restore = bridge.checkpointNode();
bridge?.leaveFile();
// The function that the probes in Vue components call.
if (bridge?.ran) global.__doggedly = bridge.ran;
