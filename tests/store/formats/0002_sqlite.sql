BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	server TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	boot TEXT NOT NULL, 
	role TEXT NOT NULL, 
	plans BOOLEAN NOT NULL, 
	workers INTEGER NOT NULL, 
	started DOUBLE NOT NULL, 
	seen DOUBLE NOT NULL, 
	stopped DOUBLE, 
	lease DOUBLE NOT NULL, 
	tree TEXT, 
	leads BOOLEAN, 
	tags TEXT, 
	problem TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('c47a50b05f9ed6e4','web-1',16591,'00000000-0000-0000-0000-000000000000','service',1,8,1.79887416257052564624e+09,1.7988741658349075317e+09,NULL,20.0,'aedee9864275',NULL,NULL,NULL);
CREATE TABLE alarms (
	series TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	since DOUBLE, 
	seen DOUBLE, 
	told DOUBLE, 
	job BIGINT, 
	message TEXT, 
	PRIMARY KEY (series, slot, kind)
);
INSERT INTO "alarms" VALUES('8854014053f8','','failing',1.79887416582756566995e+09,1.79887416582756566995e+09,NULL,4,'{"code":"error","text":"no rows"}');
INSERT INTO "alarms" VALUES('af2f59d429a9','','failing',1.79887416749435400959e+09,1.79887416749435400959e+09,NULL,8,'{"code":"error","text":"5 work items failed: item 1: bad order; item 1: bad order; item 1: bad order"}');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	who TEXT NOT NULL, 
	action TEXT NOT NULL, 
	target TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1.7988741657120323181e+09,'root','run','/sitecore/system/Tasks/Schedules/Extract, and its chain');
INSERT INTO "audit" VALUES(2,1.7988741665656430721e+09,'root','backfill','/sitecore/system/Tasks/Schedules/Recovered: 2 runs, due 2020-01-01 02:00 UTC to 2021-01-01 02:00 UTC');
INSERT INTO "audit" VALUES(3,1.79887416724517416955e+09,'root','disable','/sitecore/system/Tasks/Schedules/Off');
CREATE TABLE changes (
	id INTEGER NOT NULL, 
	series TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	standing TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "changes" VALUES(1,'741a3fde0548',1.79887416281874847412e+09,'{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(2,'8854014053f8',1.79887416281874847412e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(3,'49873cbfa87d',1.79887416281874847412e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(4,'e91f6e8d0934',1.79887416281874847412e+09,'{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(5,'af2f59d429a9',1.79887416281874847412e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(6,'2dce63148b4c',1.79887416281874847412e+09,'{"status":"active","schedule":"20200101|20220101|127|0 2 1 1 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(7,'e91f6e8d0934',1.79887416729645586012e+09,'{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
CREATE TABLE counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "counters" VALUES('job',12);
INSERT INTO "counters" VALUES('log bytes written',2336);
INSERT INTO "counters" VALUES('ordinal',8);
INSERT INTO "counters" VALUES('pruned',1798874163);
INSERT INTO "counters" VALUES('log bytes gone',0);
INSERT INTO "counters" VALUES('switch',1);
CREATE TABLE cursors (
	series TEXT NOT NULL, 
	cursor TEXT NOT NULL, 
	stretches TEXT, 
	PRIMARY KEY (series)
);
INSERT INTO "cursors" VALUES('741a3fde0548','{"last_run":1798874163,"done":1798874163,"seen":1798874163,"rule":-3836444292}',NULL);
INSERT INTO "cursors" VALUES('8854014053f8','{"done":1798874162,"fresh":true,"seen":1798874163}',NULL);
INSERT INTO "cursors" VALUES('e91f6e8d0934','{"done":1798874163,"seen":1798874163,"rule":3007878384,"disabled":true}',NULL);
INSERT INTO "cursors" VALUES('af2f59d429a9','{"last_run":1798874167,"done":1798874162,"fresh":true,"seen":1798874163}',NULL);
INSERT INTO "cursors" VALUES('2dce63148b4c','{"done":1798874163,"seen":1798874163,"rule":2895659737}',NULL);
INSERT INTO "cursors" VALUES('49873cbfa87d','{"done":1798874162,"fresh":true,"seen":1798874163}',NULL);
CREATE TABLE drains (
	server TEXT NOT NULL, 
	since DOUBLE, 
	resumed DOUBLE, 
	PRIMARY KEY (server)
);
CREATE TABLE features (
	name TEXT NOT NULL, 
	activated DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	series TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	name TEXT NOT NULL, 
	category TEXT NOT NULL, 
	site TEXT, 
	schedule TEXT, 
	"database" TEXT, 
	source TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	sync BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	mutex TEXT, 
	pinned TEXT, 
	policy TEXT NOT NULL, 
	due BIGINT, 
	previous BIGINT, 
	created DOUBLE NOT NULL, 
	ready_at DOUBLE NOT NULL, 
	stage INTEGER, 
	attempt INTEGER NOT NULL, 
	ordinal BIGINT, 
	agent TEXT, 
	server TEXT, 
	cancel BOOLEAN, 
	outcome TEXT, 
	cause TEXT, 
	started DOUBLE, 
	ended DOUBLE, 
	processed BIGINT, 
	total BIGINT, 
	skips BIGINT, 
	last_due BIGINT, 
	messages TEXT, 
	result TEXT, 
	spec TEXT, 
	pool TEXT, 
	unblocked DOUBLE, 
	waits TEXT, 
	awaits BIGINT, 
	cpu_seconds DOUBLE, 
	peak_memory BIGINT, 
	shown_result TEXT, 
	traceback TEXT, 
	overrides TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "jobs" VALUES(1,'job:done','','done','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code","method":"job"}',NULL,NULL,1798874162.97613,1798874162.97613,NULL,1,1,'c47a50b05f9ed6e4','web-1',NULL,'succeeded',NULL,1.79887416310337829592e+09,1.79887416311637973785e+09,NULL,NULL,NULL,NULL,NULL,'{"name":"done"}','{"kind":"job","type":"site_code","method":"job","arguments":["done"]}',NULL,NULL,NULL,NULL,0.007206,20668416,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(2,'741a3fde0548','','Count','schedule',NULL,'/sitecore/system/Tasks/Schedules/Count','master','schedule',2,1,1,NULL,NULL,'{"type":"site_code","method":"Count"}',1798874163,NULL,1.79887416307195591928e+09,1798874163.0,NULL,1,2,'c47a50b05f9ed6e4','web-1',NULL,'succeeded',NULL,1.79887416310355043418e+09,1.79887416315838885314e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.010798,20525056,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(3,'job:broken','','broken','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code","method":"fail"}',NULL,NULL,1.79887416319905519483e+09,1.79887416319905519483e+09,NULL,1,3,'c47a50b05f9ed6e4','web-1',NULL,'failed','{"code":"error","text":"Łódź is away"}',1.79887416322127532963e+09,1.7988741632444643974e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code","method":"fail","arguments":["broken"]}',NULL,NULL,NULL,NULL,0.007923,20811776,NULL,'Traceback (most recent call last):
  File "/srv/site/site_code.py", line 28, in fail
    def fail(name): raise TasktreeError("Łódź is away")
                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: Łódź is away
',NULL);
INSERT INTO "jobs" VALUES(4,'8854014053f8','','Extract','schedule',NULL,'/sitecore/system/Tasks/Schedules/Extract','master','manual',2,1,1,NULL,NULL,'{"type":"site_code","method":"Extract"}',NULL,NULL,1.7988741657120323181e+09,1.7988741657120323181e+09,NULL,1,4,'c47a50b05f9ed6e4','web-1',NULL,'failed','{"code":"error","text":"no rows"}',1.79887416580344748498e+09,1.79887416582756566995e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Extract.yaml","serialized":false,"writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Extract.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}',NULL,1.7988741657120323181e+09,NULL,NULL,0.008971,20672512,NULL,'Traceback (most recent call last):
  File "/srv/site/site_code.py", line 36, in Extract
    if not os.path.exists(os.path.join(HOME, "mended")): raise TasktreeError("no rows")
                                                         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: no rows
',NULL);
INSERT INTO "jobs" VALUES(5,'49873cbfa87d','','Load','schedule',NULL,'/sitecore/system/Tasks/Schedules/Load','master','manual',2,1,1,NULL,NULL,'{"step":["skip","once",null],"type":"site_code","method":"Load"}',NULL,NULL,1.7988741657120323181e+09,1.7988741657120323181e+09,NULL,1,5,NULL,NULL,NULL,'skipped','{"code":"upstream","upstream":"Extract","state":"failed","job":"78dde6e5fc","at":1798874165.8275657}',NULL,1.7988741658349075317e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Load","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Load.yaml","serialized":false,"writable":true,"fields":{"Command":"Load","After":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Load.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Load"}}}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(6,'2dce63148b4c','','Recovered','schedule',NULL,'/sitecore/system/Tasks/Schedules/Recovered','master','backfill',2,1,1,NULL,NULL,'{"type":"site_code","method":"Recovered"}',1577844000,NULL,1.7988741665656430721e+09,1.7988741665656430721e+09,NULL,1,6,'c47a50b05f9ed6e4','web-1',NULL,'failed','{"code":"error","text":"once"}',1.79887416667855048178e+09,1.79887416670244288446e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Recovered","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Recovered.yaml","serialized":false,"writable":true,"fields":{"Command":"Recovered","Schedule":"20200101|20220101|127|0 2 1 1 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Recovered.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Recovered"}}}',NULL,1.7988741665656430721e+09,NULL,NULL,0.008406,20672512,NULL,'Traceback (most recent call last):
  File "/srv/site/site_code.py", line 40, in Recovered
    if schedule.due.year == 2020: raise TasktreeError("once")
                                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: once
',NULL);
INSERT INTO "jobs" VALUES(7,'2dce63148b4c','','Recovered','schedule',NULL,'/sitecore/system/Tasks/Schedules/Recovered','master','backfill',2,1,1,NULL,NULL,'{"type":"site_code","method":"Recovered"}',1609466400,1577844000,1.7988741665656430721e+09,1.7988741665656430721e+09,NULL,1,7,'c47a50b05f9ed6e4','web-1',NULL,'succeeded',NULL,1.79887416673674535756e+09,1.79887416677146911615e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Recovered","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Recovered.yaml","serialized":false,"writable":true,"fields":{"Command":"Recovered","Schedule":"20200101|20220101|127|0 2 1 1 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Recovered.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Recovered"}}}',NULL,1.79887416670316052438e+09,NULL,NULL,0.0073,20672512,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(8,'af2f59d429a9','','Orders','schedule',NULL,'/sitecore/system/Tasks/Schedules/Orders','master','schedule',2,1,1,NULL,NULL,'{"retry_delay":0,"type":"site_code","method":"Orders","takes_work":true,"on_arrival":true,"delays_items":true}',1798874167,NULL,1.7988741673513286113e+09,1.7988741673513286113e+09,NULL,1,8,'c47a50b05f9ed6e4','web-1',NULL,'failed','{"code":"error","text":"5 work items failed: item 1: bad order; item 1: bad order; item 1: bad order"}',1798874167.37129,1.79887416749435400959e+09,6,6,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.011987,20815872,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(9,'job:running','','running','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code","method":"sleep"}',NULL,NULL,1.79887416774967789654e+09,1.79887416774967789654e+09,5,1,NULL,'c47a50b05f9ed6e4','web-1',NULL,NULL,NULL,1.79887416779474377638e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code","method":"sleep","arguments":["running"]}','reports',1.79887416774967789654e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(10,'job:behind the pool','','behind the pool','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code","method":"job"}',NULL,NULL,1.79887416781775403024e+09,1.79887416781775403024e+09,2,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code","method":"job","arguments":["behind the pool"]}','reports',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(11,'job:queued','','queued','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code","method":"job"}',NULL,NULL,1.79887416786190891268e+09,1.79887416786190891268e+09,3,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code","method":"job","arguments":["queued"]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(12,'job:later','','later','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code","method":"job"}',NULL,NULL,1.79887416786348772052e+09,4070908800.0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code","method":"job","arguments":["later"]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE links (
	job BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	upstream BIGINT NOT NULL, 
	exact BOOLEAN NOT NULL, 
	always BOOLEAN NOT NULL, 
	PRIMARY KEY (job, name, upstream)
);
INSERT INTO "links" VALUES(5,'Extract',4,1,1);
CREATE TABLE logs (
	job BIGINT NOT NULL, 
	start BIGINT NOT NULL, 
	stop BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (job, start)
);
INSERT INTO "logs" VALUES(1,0,12,X'6c6f67206f6620646f6e650a');
INSERT INTO "logs" VALUES(3,0,260,X'54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652032382c20696e206661696c202020202020202020202020200a20202020646566206661696c286e616d65293a207261697365205461736b747265654572726f722822c581c3b364c5ba206973206177617922290a20202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20c581c3b364c5ba20697320617761790a');
INSERT INTO "logs" VALUES(4,0,316,X'54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652033362c20696e2045787472616374202020202020202020202020200a202020206966206e6f74206f732e706174682e657869737473286f732e706174682e6a6f696e28484f4d452c20226d656e6465642229293a207261697365205461736b747265654572726f7228226e6f20726f777322290a2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206e6f20726f77730a');
INSERT INTO "logs" VALUES(6,0,263,X'54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034302c20696e205265636f7665726564202020202020202020202020200a202020206966207363686564756c652e6475652e79656172203d3d20323032303a207261697365205461736b747265654572726f7228226f6e636522290a202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206f6e63650a');
INSERT INTO "logs" VALUES(8,0,297,X'576f726b206974656d20312c20617474656d707420313a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO "logs" VALUES(8,297,594,X'576f726b206974656d20312c20617474656d707420323a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO "logs" VALUES(8,594,891,X'576f726b206974656d20312c20617474656d707420333a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO "logs" VALUES(8,891,1188,X'576f726b206974656d20312c20617474656d707420343a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
INSERT INTO "logs" VALUES(8,1188,1485,X'576f726b206974656d20312c20617474656d707420353a0a54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f736974652f736974655f636f64652e7079222c206c696e652034322c20696e204f7264657273202020202020202020202020200a202020206966206974656d2e7061796c6f6164203d3d2022706f69736f6e223a207261697365205461736b747265654572726f722822626164206f7264657222290a2020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20626164206f726465720a');
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	not_before DOUBLE, 
	attempts INTEGER NOT NULL, 
	agent TEXT, 
	payload TEXT NOT NULL
);
CREATE TABLE pools (
	name TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "pools" VALUES('reports',1);
CREATE TABLE schedules (
	series TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	place TEXT NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	standing TEXT, 
	removed DOUBLE, 
	properties TEXT, 
	spec TEXT, 
	audience TEXT, 
	command TEXT, 
	made_from TEXT, 
	PRIMARY KEY (series), 
	UNIQUE ("key")
);
INSERT INTO "schedules" VALUES('741a3fde0548','master:/sitecore/system/tasks/schedules/count','master:/sitecore/system/tasks/schedules/count','Count','e2a569dbb89a5e28d5e5d2c2518c61f4','{"status":"active","schedule":"9000d","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,'{"runs":[1,null]}','{"kind":"schedule","type":"site_code","method":"Count","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Count.yaml","serialized":false,"writable":true,"fields":{"Command":"Count","Schedule":"9000d"}},"command":{"path":"/sitecore/system/Tasks/Commands/Count","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Count.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Count"}}}',NULL,'e7606c70185d20e8','fb6dce41b8daae1c45c69d4f');
INSERT INTO "schedules" VALUES('8854014053f8','master:/sitecore/system/tasks/schedules/extract','master:/sitecore/system/tasks/schedules/extract','Extract','f4d0683908ac282426b92c8c629f22f2','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Extract.yaml","serialized":false,"writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Extract.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}',NULL,'c06083c8556cec57','07367ba228eeccadd5125c41');
INSERT INTO "schedules" VALUES('49873cbfa87d','master:/sitecore/system/tasks/schedules/load','master:/sitecore/system/tasks/schedules/load','Load','1df7d840a3853218bddeb2c7036a30ba','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Load","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Load.yaml","serialized":false,"writable":true,"fields":{"Command":"Load","After":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Load","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Load.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Load"}}}',NULL,'fd3887e53151a3a0','7c906fd3cd3b2163a1d708dc');
INSERT INTO "schedules" VALUES('e91f6e8d0934','master:/sitecore/system/tasks/schedules/off','master:/sitecore/system/tasks/schedules/off','Off','ba04c706b45f0bea30ddab8d5aed3fe1','{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"record","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Off","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Off.yaml","serialized":false,"writable":true,"fields":{"Command":"Record","Schedule":"0 0 29 2 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Record","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Record.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"record"}}}',NULL,'9afc033fe1ddcacf',NULL);
INSERT INTO "schedules" VALUES('af2f59d429a9','master:/sitecore/system/tasks/schedules/orders','master:/sitecore/system/tasks/schedules/orders','Orders','46b306e12f611d4db9c58d9aa6a0ddc3','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"consumer","type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Orders.yaml","serialized":false,"writable":true,"fields":{"Command":"Orders","Schedule":"on arrival","Work item type":"order","Retry delay":"0s"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Orders.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"work":"order"}',NULL,'9f13ccda9f4258f9','862229e68dfe79cd2241f59e');
INSERT INTO "schedules" VALUES('2dce63148b4c','master:/sitecore/system/tasks/schedules/recovered','master:/sitecore/system/tasks/schedules/recovered','Recovered','d77f35488ec87a8ee5add8535ba63bb8','{"status":"active","schedule":"20200101|20220101|127|0 2 1 1 *","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Recovered","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Schedules/Recovered.yaml","serialized":false,"writable":true,"fields":{"Command":"Recovered","Schedule":"20200101|20220101|127|0 2 1 1 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Recovered","id":null,"template":null,"template_name":null,"parent_id":null,"database":"master","file":"system/Tasks/Commands/Recovered.yaml","serialized":false,"writable":true,"fields":{"Type":"site_code","Method":"Recovered"}}}',NULL,'e1d1279d28c6c1f1','3e30460ff86833939b10a644');
CREATE TABLE switches (
	target TEXT NOT NULL, 
	enabled BOOLEAN NOT NULL, 
	at DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	until DOUBLE, 
	by_folder BOOLEAN, 
	PRIMARY KEY (target)
);
INSERT INTO "switches" VALUES('e91f6e8d0934',0,1.79887416724517416955e+09,1,NULL,0);
CREATE TABLE tasktree_format (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "tasktree_format" VALUES('0002');
CREATE TABLE work_items (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	type TEXT NOT NULL, 
	"key" TEXT, 
	state TEXT NOT NULL, 
	added DOUBLE NOT NULL, 
	deliver_at DOUBLE, 
	attempts INTEGER NOT NULL, 
	job BIGINT, 
	tried TEXT, 
	error TEXT, 
	payload TEXT NOT NULL, 
	suspect BOOLEAN
);
INSERT INTO "work_items" VALUES(1,'order',NULL,'set_aside',1.79887416733428645134e+09,NULL,5,NULL,'8.1','bad order','"poison"',0);
INSERT INTO "work_items" VALUES(3,'order',NULL,'waiting',1.79887416786437606816e+09,NULL,0,NULL,NULL,NULL,'1',NULL);
INSERT INTO "work_items" VALUES(4,'order','two','waiting',1.79887416786501145365e+09,NULL,0,NULL,NULL,NULL,'2',NULL);
INSERT INTO "work_items" VALUES(5,'order',NULL,'delayed',1.79887416786844491953e+09,4070908800.0,0,NULL,NULL,NULL,'3',NULL);
CREATE INDEX ix_schedules_digest ON schedules (digest);
CREATE INDEX ix_schedules_place ON schedules (place);
CREATE INDEX ix_changes_series ON changes (series);
CREATE INDEX history_by_outcome ON jobs (outcome, ordinal) WHERE outcome <> 'succeeded';
CREATE INDEX jobs_by_time ON jobs (ready_at, priority DESC, id) WHERE stage = 0;
CREATE INDEX jobs_by_pool ON jobs (pool, stage, sync, pinned, priority DESC, ready_at, id) WHERE stage >= 2 AND pool IS NOT NULL;
CREATE INDEX history_of_long_jobs ON jobs (ended) WHERE ordinal IS NOT NULL AND ended - started >= 1;
CREATE INDEX jobs_by_server ON jobs (pinned) WHERE stage IS NOT NULL AND pinned IS NOT NULL;
CREATE INDEX jobs_by_mutex ON jobs (mutex, stage, sync, pinned, priority DESC, ready_at, id) WHERE stage >= 2 AND mutex IS NOT NULL;
CREATE INDEX history_in_order ON jobs (ordinal) WHERE ordinal IS NOT NULL AND stage IS NULL;
CREATE INDEX history_by_series ON jobs (series, ordinal) WHERE ordinal IS NOT NULL;
CREATE INDEX jobs_by_turn ON jobs (stage, sync, priority DESC, ready_at, id) WHERE stage >= 3;
CREATE INDEX jobs_by_series ON jobs (series, slot, stage, priority DESC, id) WHERE stage IS NOT NULL;
CREATE INDEX ix_links_upstream ON links (upstream);
CREATE INDEX ix_agents_stopped ON agents (stopped);
CREATE INDEX work_by_key ON work_items (type, "key") WHERE key IS NOT NULL;
CREATE INDEX work_by_time ON work_items (type, deliver_at, id) WHERE state = 'delayed';
CREATE INDEX work_by_job ON work_items (job) WHERE job IS NOT NULL;
CREATE INDEX work_by_turn ON work_items (type, state, id);
CREATE INDEX outbox_by_turn ON outbox (kind, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('work_items',5);
COMMIT;
