// Shares one AXI4 port among readers and writers. They take turns, a burst each, and a burst's ID is
// its owner's number. Responses are always taken, and reach their owner a cycle later.
module leeboard_axi_master #(
    parameter integer READERS      = 1,
    parameter integer WRITERS      = 1,
    parameter integer ID_BITS      = 1,
    parameter integer ADDRESS_BITS = 32,
    parameter integer BUS_BYTES    = 8
) (
    input  wire                            clk,
    input  wire                            rst,
    input  wire [READERS*ADDRESS_BITS-1:0] araddr,
    input  wire [           READERS*8-1:0] arlen,
    input  wire [             READERS-1:0] arvalid,
    output wire [             READERS-1:0] arready,
    output reg  [         8*BUS_BYTES-1:0] rdata,
    output reg  [             READERS-1:0] rvalid,
    input  wire [WRITERS*ADDRESS_BITS-1:0] awaddr,
    input  wire [           WRITERS*8-1:0] awlen,
    input  wire [             WRITERS-1:0] awvalid,
    output wire [             WRITERS-1:0] awready,
    input  wire [ WRITERS*8*BUS_BYTES-1:0] wdata,
    input  wire [   WRITERS*BUS_BYTES-1:0] wstrb,
    input  wire [             WRITERS-1:0] wlast,
    input  wire [             WRITERS-1:0] wvalid,
    output wire [             WRITERS-1:0] wready,
    output reg  [             WRITERS-1:0] bvalid,
    output reg                             fault,           // a response was SLVERR or DECERR
    output reg  [                     1:0] fault_response,
    output reg  [                     7:0] fault_port,      // readers first, then writers
    output wire [             ID_BITS-1:0] m_axi_arid,
    output wire [        ADDRESS_BITS-1:0] m_axi_araddr,
    output wire [                     7:0] m_axi_arlen,
    output wire [                     2:0] m_axi_arsize,
    output wire [                     1:0] m_axi_arburst,
    output wire [                     3:0] m_axi_arcache,
    output wire [                     2:0] m_axi_arprot,
    output wire                            m_axi_arvalid,
    input  wire                            m_axi_arready,
    input  wire [             ID_BITS-1:0] m_axi_rid,
    input  wire [         8*BUS_BYTES-1:0] m_axi_rdata,
    input  wire [                     1:0] m_axi_rresp,
    input  wire                            m_axi_rlast,
    input  wire                            m_axi_rvalid,
    output wire                            m_axi_rready,
    output wire [             ID_BITS-1:0] m_axi_awid,
    output wire [        ADDRESS_BITS-1:0] m_axi_awaddr,
    output wire [                     7:0] m_axi_awlen,
    output wire [                     2:0] m_axi_awsize,
    output wire [                     1:0] m_axi_awburst,
    output wire [                     3:0] m_axi_awcache,
    output wire [                     2:0] m_axi_awprot,
    output wire                            m_axi_awvalid,
    input  wire                            m_axi_awready,
    output wire [         8*BUS_BYTES-1:0] m_axi_wdata,
    output wire [           BUS_BYTES-1:0] m_axi_wstrb,
    output wire                            m_axi_wlast,
    output wire                            m_axi_wvalid,
    input  wire                            m_axi_wready,
    input  wire [             ID_BITS-1:0] m_axi_bid,
    input  wire [                     1:0] m_axi_bresp,
    input  wire                            m_axi_bvalid,
    output wire                            m_axi_bready
);
  localparam integer SIZE = $clog2(BUS_BYTES);
  localparam integer LAST_READER = READERS - 1;
  localparam integer LAST_WRITER = WRITERS - 1;
  localparam [READERS-1:0] FIRST_READER = 1;
  localparam [WRITERS-1:0] FIRST_WRITER = 1;
  // Incrementing bursts of whole words, to normal memory that may be buffered but is not cached.
  localparam [11:0] KIND = {SIZE[2:0], 2'b01, 4'b0011, 3'b000};

  reg [ID_BITS-1:0] reader, writer;
  wire [READERS-1:0] reading = FIRST_READER << reader;
  wire [WRITERS-1:0] writing = FIRST_WRITER << writer;
  wire read_fault = m_axi_rvalid && m_axi_rresp[1];
  wire unused = m_axi_rlast;

  assign m_axi_arid = reader;
  assign m_axi_araddr = araddr[reader*ADDRESS_BITS+:ADDRESS_BITS];
  assign m_axi_arlen = arlen[reader*8+:8];
  assign {m_axi_arsize, m_axi_arburst, m_axi_arcache, m_axi_arprot} = KIND;
  assign m_axi_arvalid = |(arvalid & reading);
  assign arready = reading & {READERS{m_axi_arready}};
  assign m_axi_rready = 1'b1;

  assign m_axi_awid = writer;
  assign m_axi_awaddr = awaddr[writer*ADDRESS_BITS+:ADDRESS_BITS];
  assign m_axi_awlen = awlen[writer*8+:8];
  assign {m_axi_awsize, m_axi_awburst, m_axi_awcache, m_axi_awprot} = KIND;
  assign m_axi_awvalid = |(awvalid & writing);
  assign awready = writing & {WRITERS{m_axi_awready}};
  assign m_axi_wdata = wdata[writer*8*BUS_BYTES+:8*BUS_BYTES];
  assign m_axi_wstrb = wstrb[writer*BUS_BYTES+:BUS_BYTES];
  assign m_axi_wlast = |(wlast & writing);
  assign m_axi_wvalid = |(wvalid & writing);
  assign wready = writing & {WRITERS{m_axi_wready}};
  assign m_axi_bready = 1'b1;

  // Each owner rests for a cycle after a burst, which passes the turn on.
  always @(posedge clk) begin
    if (!m_axi_arvalid) reader <= reader == LAST_READER[ID_BITS-1:0] ? 0 : reader + 1'b1;
    if (!m_axi_awvalid && !m_axi_wvalid) writer <= writer == LAST_WRITER[ID_BITS-1:0] ? 0 : writer + 1'b1;
    rdata <= m_axi_rdata;
    rvalid <= m_axi_rvalid ? FIRST_READER << m_axi_rid : 0;
    bvalid <= m_axi_bvalid ? FIRST_WRITER << m_axi_bid : 0;
    fault <= read_fault || (m_axi_bvalid && m_axi_bresp[1]);
    fault_response <= read_fault ? m_axi_rresp : m_axi_bresp;
    fault_port <= read_fault ? {{(8 - ID_BITS) {1'b0}}, m_axi_rid}
                             : {{(8 - ID_BITS) {1'b0}}, m_axi_bid} + READERS[7:0];
    if (rst) {reader, writer, rvalid, bvalid, fault} <= 0;
  end
endmodule
