// A throwaway PostgreSQL cluster, with PgBouncer in transaction mode in front of it.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const DEBIAN_VERSIONS = '/usr/lib/postgresql';
const isRoot = process.getuid?.() === 0;

function find(program) {
  const versions = fs.existsSync(DEBIAN_VERSIONS) ? fs.readdirSync(DEBIAN_VERSIONS) : [];
  const debian = versions.sort((a, b) => b - a).map((version) => path.join(DEBIAN_VERSIONS, version, 'bin'));
  return [...debian, ...(process.env.PATH ?? '').split(path.delimiter), '/usr/sbin']
    .map((dir) => path.join(dir, program))
    .find((file) => fs.existsSync(file));
}

function findOrInstall(program, debianPackage) {
  if (!find(program) && find('apt-get') && (isRoot || spawnSync('sudo', ['-n', 'true']).status === 0)) {
    const apt = [...(isRoot ? [] : ['sudo', '-n']), 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq'];
    for (const args of [['update'], ['install', '-y', debianPackage]]) {
      spawnSync(apt[0], [...apt.slice(1), ...args], { stdio: ['ignore', 'ignore', 'inherit'] });
    }
  }
  const file = find(program);
  if (!file) {
    throw new Error(`The tests need ${program}: run \`sudo apt-get install ${debianPackage}\`, or put it on PATH.`);
  }
  return file;
}

/** Neither server agrees to run as root. */
function serverUser() {
  if (!isRoot) return {};
  const name = spawnSync('id', ['postgres']).status === 0 ? 'postgres' : 'nobody';
  const id = (flag) => Number(execFileSync('id', [flag, name], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export async function startCluster() {
  const bin = path.dirname(fs.realpathSync(findOrInstall('initdb', 'postgresql')));
  const pgbouncer = findOrInstall('pgbouncer', 'pgbouncer');
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'argus-postgres-'));
  const options = { cwd: dir, ...serverUser() };
  if (isRoot) fs.chownSync(dir, options.uid, options.gid);

  const servers = [];
  const kill = () => {
    for (const { child, signal } of servers) child.kill(signal);
  };
  process.once('exit', kill);

  async function stop() {
    process.off('exit', kill);
    kill();
    await Promise.all(servers.map(({ exited }) => exited));
    fs.rmSync(dir, { recursive: true, force: true });
  }

  async function serve(program, args, port, signal) {
    const logFile = path.join(dir, `${path.basename(program)}.log`);
    const log = fs.openSync(logFile, 'w');
    const child = spawn(program, args, { ...options, stdio: ['ignore', log, log] });
    fs.closeSync(log);
    servers.push({ child, signal, exited: new Promise((resolve) => child.on('close', resolve).on('error', resolve)) });

    const ready = ['-h', '127.0.0.1', '-p', String(port), '-U', 'postgres'];
    const deadline = Date.now() + 60_000;
    while (spawnSync(path.join(bin, 'pg_isready'), ready).status !== 0) {
      if (child.exitCode !== null || Date.now() > deadline) {
        throw new Error(`${program} did not start:\n${fs.readFileSync(logFile, 'utf8')}`);
      }
      await sleep(50);
    }
    return `postgres://postgres@127.0.0.1:${port}/postgres?sslmode=disable`;
  }

  try {
    const init = ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
    execFileSync(path.join(bin, 'initdb'), init, { ...options, stdio: 'pipe' });

    const port = await freePort();
    const settings = [
      `--port=${port}`,
      '--listen_addresses=127.0.0.1',
      '--unix_socket_directories=',
      '--fsync=off',
      '--max_connections=300',
    ];
    const dsn = await serve(path.join(bin, 'postgres'), ['-D', 'data', ...settings], port, 'SIGQUIT');

    const bouncerPort = await freePort();
    const config = [
      '[databases]',
      // The database `narrow` has only four server connections.
      `narrow = host=127.0.0.1 port=${port} dbname=postgres pool_size=4`,
      `* = host=127.0.0.1 port=${port}`,
      '[pgbouncer]',
      'listen_addr = 127.0.0.1',
      `listen_port = ${bouncerPort}`,
      'unix_socket_dir =',
      'auth_type = trust',
      'auth_file = users.txt',
      'pool_mode = transaction',
      'max_client_conn = 300',
      'default_pool_size = 50',
      'ignore_startup_parameters = extra_float_digits',
    ];
    for (const [name, text] of [
      ['pgbouncer.ini', config.join('\n')],
      ['users.txt', '"postgres" ""'],
    ]) {
      fs.writeFileSync(path.join(dir, name), `${text}\n`);
      fs.chmodSync(path.join(dir, name), 0o644);
    }
    const bouncerDsn = await serve(pgbouncer, ['pgbouncer.ini'], bouncerPort, 'SIGKILL');
    return { dsn, bouncerDsn, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The globalSetup of vitest. */
export default async function setup() {
  const { dsn, bouncerDsn, stop } = await startCluster();
  process.env.ARGUS_TEST_DSN = dsn;
  process.env.ARGUS_TEST_BOUNCER_DSN = bouncerDsn;
  return stop;
}
