// Runs in Jest before any file of the project: the function that the probes in Vue components call.
"use strict";
global.__doggedly = process[Symbol.for("doggedly")]?.ran;
