#!/usr/bin/env node
import { runBundle } from './run-bundle.ts';

runBundle(import.meta.dirname);
