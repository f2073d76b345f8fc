// Sends a reply: END, header, data and CRC with SLIP's escapes, and END.
`include "gmc_link.vh"

module gmc_framer (
    input  wire        clk_i,
    input  wire        rst_ni,
    input  wire        start_i,
    input  wire [23:0] header_i,   // steady while busy, as is `length_i`
    input  wire [ 8:0] length_i,   // bytes of data
    output wire        done_o,

    // The reply buffer
    output wire [7:0] address_o,
    input  wire [7:0] data_i,

    // The transmitter
    output wire       valid_o,
    output reg  [7:0] data_o,
    input  wire       ready_i
);
  localparam [2:0] IDLE = 0, OPEN = 1, HEADER = 2, DATA = 3, CRC_HIGH = 4, CRC_LOW = 5, CLOSE = 6;

  reg [2:0] state_q;
  reg [8:0] index_q;
  reg [15:0] crc_q;
  reg escaping_q;
  reg [7:0] plain;
  wire [15:0] crc_d;
  wire [15:0] checksum = crc_q ^ `GMC_CRC_FINAL_XOR;

  always @*
    case (state_q)
      HEADER: plain = index_q == 0 ? header_i[23:16] : index_q == 1 ? header_i[15:8] : header_i[7:0];
      DATA: plain = data_i;
      CRC_HIGH: plain = checksum[15:8];
      CRC_LOW: plain = checksum[7:0];
      default: plain = 8'h00;
    endcase

  wire escapes = !escaping_q && (plain == `GMC_END || plain == `GMC_ESC);

  always @*
    if (state_q == OPEN || state_q == CLOSE) data_o = `GMC_END;
    else if (escaping_q) data_o = plain == `GMC_END ? `GMC_ESC_END : `GMC_ESC_ESC;
    else data_o = escapes ? `GMC_ESC : plain;

  wire taken = valid_o && ready_i;
  wire steps = taken && !escapes;
  wire last = index_q + 1'b1 == (state_q == HEADER ? 9'd3 : length_i);
  wire counts = state_q == HEADER || state_q == DATA;
  wire [8:0] index_d = !(steps && counts) ? index_q : last ? 9'd0 : index_q + 1'b1;

  assign valid_o = state_q != IDLE;
  assign done_o = taken && state_q == CLOSE;
  assign address_o = index_d[7:0];

  gmc_crc u_crc (
      .crc_i (crc_q),
      .data_i(plain),
      .crc_o (crc_d)
  );

  always @(posedge clk_i)
    if (!rst_ni || start_i) begin
      state_q <= rst_ni ? OPEN : IDLE;
      index_q <= 0;
      crc_q <= `GMC_CRC_INITIAL;
      escaping_q <= 1'b0;
    end else if (taken) begin
      escaping_q <= escapes;
      index_q <= index_d;
      if (steps && counts) crc_q <= crc_d;
      if (steps)
        case (state_q)
          OPEN: state_q <= HEADER;
          HEADER: if (last) state_q <= length_i == 0 ? CRC_HIGH : DATA;
          DATA: if (last) state_q <= CRC_HIGH;
          CRC_HIGH: state_q <= CRC_LOW;
          CRC_LOW: state_q <= CLOSE;
          default: state_q <= IDLE;
        endcase
    end
endmodule
